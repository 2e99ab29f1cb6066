import pytest

from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.programs import NOMAD_VERSION, OLD_NOMAD_VERSION


@pytest.fixture(params=[NOMAD_VERSION, OLD_NOMAD_VERSION])
def version(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["open", "acl"])
def acl(request):
    return request.param


@pytest.fixture
def ward(tmp_path, version, acl):
    """An empty ward for each version, with ACLs off and on. Parametrize `version` or `acl` to get fewer."""
    with private_network(), open_ward(tmp_path, version=version, acl=acl) as ward:
        yield ward
