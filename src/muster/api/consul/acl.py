"""Consul's routes for tokens, policies and roles."""

from muster.api.acl_calls import lacking, only_with_acls
from muster.api.consul import acl_policies, acl_questions, acl_tokens
from muster.api.needs import NO_TOKEN, in_consul, in_handler
from muster.api.routing import Route

_READ, _WRITE, _ANY = in_consul("acl", "read"), in_consul("acl", "write"), in_handler("any token")

_ROUTES = (
    Route("PUT", "/v1/acl/bootstrap", acl_tokens.bootstrap, needs=NO_TOKEN),
    Route("GET", "/v1/acl/tokens", acl_tokens.list_tokens, refused=("authmethod",), needs=_READ),
    Route("PUT", "/v1/acl/token", acl_tokens.create, needs=_WRITE),
    # An answer that holds a secret is the leader's alone, so that no node keeps a copy.
    Route("GET", "/v1/acl/token/self", acl_tokens.read_self, "leader", needs=_ANY),
    Route("GET", "/v1/acl/token/{}", acl_tokens.read, refused=("expanded",), needs=_READ),
    Route("PUT", "/v1/acl/token/{}", acl_tokens.update, needs=_WRITE),
    Route("DELETE", "/v1/acl/token/{}", acl_tokens.delete, needs=_WRITE),
    Route("PUT", "/v1/acl/token/{}/clone", acl_tokens.clone, needs=_WRITE),
    Route("GET", "/v1/acl/policies", acl_policies.list_policies, needs=_READ),
    Route("PUT", "/v1/acl/policy", acl_policies.put_policy, needs=_WRITE),
    Route("GET", "/v1/acl/policy/name/{}", acl_policies.read_policy_by_name, needs=_READ),
    Route("GET", "/v1/acl/policy/{}", acl_policies.read_policy, needs=_READ),
    Route("PUT", "/v1/acl/policy/{}", acl_policies.put_policy, needs=_WRITE),
    Route("DELETE", "/v1/acl/policy/{}", acl_policies.delete_policy, needs=_WRITE),
    Route("GET", "/v1/acl/roles", acl_policies.list_roles, needs=_READ),
    Route("PUT", "/v1/acl/role", acl_policies.put_role, needs=_WRITE),
    Route("GET", "/v1/acl/role/name/{}", acl_policies.read_role_by_name, needs=_READ),
    Route("GET", "/v1/acl/role/{}", acl_policies.read_role, needs=_READ),
    Route("PUT", "/v1/acl/role/{}", acl_policies.put_role, needs=_WRITE),
    Route("DELETE", "/v1/acl/role/{}", acl_policies.delete_role, needs=_WRITE),
    Route("PUT", "/v1/internal/acl/authorize", acl_questions.authorize, "agent", needs=_ANY, only_reads=True),
    *lacking("auth methods", _ANY, "/v1/acl/auth-method{}"),
    *lacking("binding rules", _ANY, "/v1/acl/binding-rule{}"),
    *lacking("login", _ANY, "/v1/acl/login", "/v1/acl/logout", "/v1/acl/oidc/{}"),
    *lacking("templated policies", _ANY, "/v1/acl/templated-polic{}"),
    *lacking("this route: it has no legacy tokens and no replication", _ANY, "/v1/acl/{}"),
)

ROUTES = tuple(only_with_acls(_ROUTES, 401))
