"""Manage roles, which are named sets of policies."""

EXAMPLE = "muster acl role create -name developer -policy readers\nmuster acl role list"
