"""Create, show and revoke tokens."""

EXAMPLE = "muster acl token create -name ci -policy deployers -ttl 8h\nmuster acl token self"
