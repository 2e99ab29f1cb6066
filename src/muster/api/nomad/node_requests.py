"""What only a node can answer."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
