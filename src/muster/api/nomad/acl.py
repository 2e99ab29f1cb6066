"""Nomad's routes for tokens, policies and roles."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
