"""The cluster's keys."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
