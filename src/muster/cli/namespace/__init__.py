"""List, create and delete namespaces."""
