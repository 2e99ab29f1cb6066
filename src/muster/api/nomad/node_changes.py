"""Draining and purging a node, and its eligibility."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
