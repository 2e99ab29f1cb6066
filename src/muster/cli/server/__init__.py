"""List the servers, and forget those that are gone."""

EXAMPLE = "muster server members"
