"""List, create and delete node pools."""

EXAMPLE = "muster node pool list\nmuster node pool nodes default"
