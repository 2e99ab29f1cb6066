"""Every route says what it needs, and has a row in the table of tests/e2e/test_route_permissions.py."""

import pytest

from muster.api.consul.routes import ROUTES as CONSUL_ROUTES
from muster.api.needs import NO_TOKEN, UNDECLARED
from muster.api.nomad.routes import ROUTES as NOMAD_ROUTES
from muster.api.routing import Router
from tests.e2e.permissions.row import OPEN
from tests.e2e.permissions.table import CONSUL_ROWS, NOMAD_ROWS

pytestmark = pytest.mark.parametrize(
    ("routes", "rows"), [(NOMAD_ROUTES, NOMAD_ROWS), (CONSUL_ROUTES, CONSUL_ROWS)], ids=["nomad", "consul"]
)


def _name(route):
    return f"{route.method} {route.path}"


def test_every_route_declares_a_permission_and_has_a_row(routes, rows):
    assert [_name(each) for each in routes if each.needs is UNDECLARED] == []
    assert set(map(_name, routes)) == {each.route for each in rows}
    assert len(set(map(_name, routes))) == len(routes), "a second route of one name would replace the first"


def test_the_open_routes_are_those_that_the_table_calls_open(routes, rows):
    declared = {_name(each) for each in routes if each.needs is NO_TOKEN}
    declared.discard("GET /v1/metrics")  # Its handler looks at the token, if a server can tell of it.
    assert declared == {each.route for each in rows if each.grant == OPEN}


def test_each_row_reaches_the_route_that_it_names(routes, rows):
    router = Router(routes)
    for row in rows:
        route, _ = router.find(*row.route.replace("{}", row.subject).split())
        assert _name(route) == row.route
