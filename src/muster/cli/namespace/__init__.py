"""List, create and delete namespaces."""

EXAMPLE = "muster namespace apply staging\nmuster namespace list"
