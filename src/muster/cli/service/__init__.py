"""Look up services in the catalog."""
