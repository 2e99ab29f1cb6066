"""Join tokens, with which a new node is let in."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
