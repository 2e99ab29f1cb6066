"""Reading and steering deployments."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
