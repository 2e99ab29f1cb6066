import pytest

from muster.api.nomad.routes import ROUTES
from muster.api.routing import Router


@pytest.mark.parametrize(
    ("request_line", "pattern", "subject"),
    [
        ("PUT /v1/node/pool/drain", "/v1/node/pool/{}", "drain"),
        ("GET /v1/node/pool/allocations", "/v1/node/pool/{}", "allocations"),
        ("PUT /v1/node/1234/drain", "/v1/node/{}/drain", "1234"),
        ("GET /v1/job/a/b/summary", "/v1/job/{}/summary", "a/b"),
    ],
)
def test_a_name_that_is_also_a_routes_word(request_line, pattern, subject):
    route, found = Router(ROUTES).find(*request_line.split())
    assert (route.path, found) == (pattern, subject)
