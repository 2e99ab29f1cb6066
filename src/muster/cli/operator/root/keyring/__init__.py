"""List, rotate and remove the cluster's keys."""

EXAMPLE = "muster operator root keyring rotate -now\nmuster operator root keyring list"
