"""Create or show the certificate of an agent or a user."""
