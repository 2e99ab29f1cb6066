"""DNS messages, and the records that the catalog has for a name."""
