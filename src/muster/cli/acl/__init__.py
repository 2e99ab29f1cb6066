"""Manage tokens, and the policies and roles that say what they may do."""

EXAMPLE = """\
muster acl bootstrap
muster acl policy apply readers readers.hcl
muster acl token create -name ci -policy readers"""
