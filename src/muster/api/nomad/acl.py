"""Nomad's routes for tokens, policies and roles."""

from muster.api.acl_calls import lacking, only_with_acls
from muster.api.needs import MANAGEMENT, NO_TOKEN, in_handler
from muster.api.nomad import acl_policies, acl_roles, acl_tokens
from muster.api.routing import Route

_ANY = in_handler("any token")
_HOLDER = in_handler("a management token, or one that holds it")
_OWN_ROWS = in_handler("any token; only a management token sees more than it holds")

_ROUTES = (
    Route("PUT", "/v1/acl/bootstrap", acl_tokens.bootstrap, needs=NO_TOKEN),
    Route("GET", "/v1/acl/tokens", acl_tokens.list_tokens, needs=MANAGEMENT),
    Route("PUT", "/v1/acl/token", acl_tokens.put, needs=MANAGEMENT),
    Route("GET", "/v1/acl/token/{}", acl_tokens.read, "leader", needs=_HOLDER),
    Route("PUT", "/v1/acl/token/{}", acl_tokens.put, needs=MANAGEMENT),
    Route("DELETE", "/v1/acl/token/{}", acl_tokens.delete, needs=MANAGEMENT),
    Route("GET", "/v1/acl/policies", acl_policies.list_policies, needs=_OWN_ROWS),
    Route("GET", "/v1/acl/policy/self", acl_policies.list_own, needs=_OWN_ROWS),
    Route("GET", "/v1/acl/policy/{}", acl_policies.read, needs=_HOLDER),
    Route("PUT", "/v1/acl/policy/{}", acl_policies.put, needs=MANAGEMENT),
    Route("DELETE", "/v1/acl/policy/{}", acl_policies.delete, needs=MANAGEMENT),
    Route("GET", "/v1/acl/roles", acl_roles.list_roles, needs=_OWN_ROWS),
    Route("PUT", "/v1/acl/role", acl_roles.put, needs=MANAGEMENT),
    Route("GET", "/v1/acl/role/name/{}", acl_roles.read_by_name, needs=_HOLDER),
    Route("GET", "/v1/acl/role/{}", acl_roles.read, needs=_HOLDER),
    Route("PUT", "/v1/acl/role/{}", acl_roles.put, needs=MANAGEMENT),
    Route("DELETE", "/v1/acl/role/{}", acl_roles.delete, needs=MANAGEMENT),
    *lacking("auth methods", _ANY, "/v1/acl/auth-method{}"),
    *lacking("binding rules", _ANY, "/v1/acl/binding-rule{}"),
    *lacking("login", _ANY, "/v1/acl/login", "/v1/acl/oidc/{}"),
    *lacking("one-time tokens", _ANY, "/v1/acl/token/onetime{}"),
)

ROUTES = (
    *only_with_acls(_ROUTES, 400),
    # An answer that holds a secret is the leader's alone, so that no node keeps a copy.
    Route("GET", "/v1/acl/token/self", acl_tokens.read_self, "leader", needs=_ANY),
)
