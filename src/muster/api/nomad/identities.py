"""The public keys of workloads' identities."""

from muster.api.routing import Route

ROUTES: tuple[Route, ...] = ()
