"""Operate the cluster."""

EXAMPLE = "muster operator snapshot save backup.snap\nmuster operator scheduler get-config"
