"""What one grant allows, on both faces."""

from functools import lru_cache

from muster.acl.consul_permissions import ConsulPermissions
from muster.acl.nomad_permissions import NomadPermissions
from muster.model.access import Grant


class Permissions:
    """Equal only to itself, so it is a quick key for an answer that it has filtered."""

    def __init__(self, grant: Grant) -> None:
        self.is_management = grant.is_management
        self.own_namespace = grant.own_namespace
        self.nomad = NomadPermissions(grant)
        self.consul = ConsulPermissions(grant)


EVERYTHING = Permissions(Grant(is_management=True))
NOTHING = Permissions(Grant())


@lru_cache(maxsize=4096)
def permissions_of(grant: Grant) -> Permissions:
    """Tokens with the same rules share one, and so their cached answers."""
    return EVERYTHING if grant.is_management else Permissions(grant)
