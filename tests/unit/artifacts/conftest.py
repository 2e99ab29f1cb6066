import resource
import tempfile
from pathlib import Path

import pytest

from muster.model.artifact import Artifact
from muster.model.artifact_source import parse_source
from muster.node.artifacts.order import Order
from muster.node.artifacts.settings import ArtifactSettings
from muster.node.artifacts.work import attempt
from tests.harness.artifacts import serving


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path / "repositories") as site:
        yield site


@pytest.fixture
def local(tmp_path):
    (folder := tmp_path / "allocation/app/local").mkdir(parents=True)
    return folder


@pytest.fixture
def fetch(tmp_path, local, site, monkeypatch):
    """Does in this process what a keeper's child does, and returns the failure."""
    monkeypatch.setattr(resource, "setrlimit", lambda *_: None)  # It would hold for all later tests.
    monkeypatch.setenv("SSL_CERT_FILE", "/dev/null")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def fetch(source, to="app/local", user="", limits=None, **fields):
        artifact = Artifact(getter_source=site.url + source if source[0] == "/" else source, **fields)
        order = Order(artifact, str(tmp_path / "allocation"), to, user, ArtifactSettings(**limits or {}))
        return attempt(order, parse_source(artifact), Path(tempfile.mkdtemp(dir=tmp_path))).failure

    return fetch
