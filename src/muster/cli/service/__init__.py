"""Look up services in the catalog."""

EXAMPLE = "muster service list\nmuster service info example-web"
