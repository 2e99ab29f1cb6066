"""Nomad's routes for tokens, policies and roles."""

from muster.api.acl_calls import only_with_acls
from muster.api.needs import MANAGEMENT, NO_TOKEN
from muster.api.nomad import acl_policies, acl_tokens
from muster.api.routing import Route

_ROUTES = (
    Route("PUT", "/v1/acl/bootstrap", acl_tokens.bootstrap, needs=NO_TOKEN),
    Route("PUT", "/v1/acl/token", acl_tokens.put, needs=MANAGEMENT),
    Route("PUT", "/v1/acl/token/{}", acl_tokens.put, needs=MANAGEMENT),
    Route("DELETE", "/v1/acl/token/{}", acl_tokens.delete, needs=MANAGEMENT),
    Route("PUT", "/v1/acl/policy/{}", acl_policies.put, needs=MANAGEMENT),
    Route("DELETE", "/v1/acl/policy/{}", acl_policies.delete, needs=MANAGEMENT),
)

ROUTES = tuple(only_with_acls(_ROUTES, 400))
