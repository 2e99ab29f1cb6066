"""Consul's routes for tokens, policies and roles."""

from muster.api.consul.status import refuse_acl
from muster.api.routing import Route

ROUTES: tuple[Route, ...] = (
    Route("PUT", "/v1/internal/acl/authorize", refuse_acl, "agent"),
    Route("GET", "/v1/acl/{}", refuse_acl, "agent"),
    Route("PUT", "/v1/acl/{}", refuse_acl, "agent"),
)
