"""Save the servers' state to a file, and restore it."""

EXAMPLE = "muster operator snapshot save backup.snap\nmuster operator snapshot inspect backup.snap"
