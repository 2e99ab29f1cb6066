"""Dispatching a job, and forcing a periodic one."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
