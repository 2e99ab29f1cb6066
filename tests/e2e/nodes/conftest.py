import pytest

from tests.harness.trio import started_trio


@pytest.fixture(scope="package")
def trio(tmp_path_factory):
    with started_trio(tmp_path_factory.mktemp("trio")) as trio:
        trio.allocation = trio.run("idle", Env={"COLOR": "teal"})
        yield trio
