"""List, create and delete node pools."""
