"""What only a node can answer."""

from muster.api.nomad import console
from muster.api.routing import Route

ROUTES: tuple[Route, ...] = (
    Route("GET", "/v1/client/allocation/{}/exec", console.run_command, "allocation", acts=True),
)
