"""Variables."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
