"""Write, show and delete policies."""

EXAMPLE = "muster acl policy apply readers readers.hcl\nmuster acl policy list"
