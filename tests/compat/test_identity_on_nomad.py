"""What a task finds of its identities, beside what it finds on real Nomad."""

import re
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import jwt
import pytest

from tests.harness.identity import claims_of
from tests.harness.jobs import SECOND, group, job, shell_task
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually

SCRIPT = "cat /proc/$$/environ >local/part; mv local/part local/environment; exec sleep 900"
AWS = {"Name": "aws", "Audience": ["sts"], "TTL": 3600 * SECOND}
TASKS = {
    "plain": {},
    "default-file": {"Identity": {"File": True}},
    "default-env": {
        "Identity": {"Env": True},
        "Env": {"COPY": "${NOMAD_TOKEN}"},
        "Templates": [{"DestPath": "local/rendered.jwt", "EmbeddedTmpl": '{{ env "NOMAD_TOKEN" }}'}],
    },
    "named-env": {"Identities": [AWS | {"Env": True}]},
    "named-files": {
        "Identities": [
            AWS | {"File": True},
            AWS | {"Name": "hidden"},
            AWS | {"Name": "two", "Audience": ["a", "b"], "File": True},
            AWS | {"Name": "moved", "File": True, "Filepath": "/local/${NOMAD_TASK_NAME}.jwt"},
            {"Name": "bare", "File": True},
        ]
    },
}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Side:
    def __init__(self, api, data):
        self.api, self.data = api, data
        tasks = (shell_task(name, SCRIPT, **fields) for name, fields in TASKS.items())
        api.post("/v1/jobs", {"Job": job(group(*tasks), name="shop")})
        launched = group(shell_task("launched", SCRIPT, Identity={"File": True}))
        api.post("/v1/jobs", {"Job": job(launched, name="parent", Type="batch", ParameterizedJob={})})
        api.post("/v1/job/parent/dispatch", {})

    def findings(self, task):
        (dump,) = eventually(lambda: list(self.data.glob(f"alloc/*/{task}/local/environment")))
        folder = dump.parents[1]
        pairs = (each.partition("=") for each in dump.read_text().split("\0"))
        found = {name: value for name, _, value in pairs if re.match("NOMAD_TOKEN|NOMAD_UNIX|COPY", name)}
        for path in (*folder.glob("secrets/[!.]*"), *folder.glob("local/*.jwt")):
            found[str(path.relative_to(folder))] = "a socket" if path.is_socket() else path.read_text()
        return {name: comparable(value, folder) for name, value in found.items()}


def comparable(text, folder):
    if not text.startswith("eyJ"):
        return text.replace(str(folder), "TASK")
    header, claims = jwt.get_unverified_header(text), claims_of(text)
    assert claims.pop("nomad_allocation_id") == folder.parent.name
    assert _UUID.fullmatch(header.pop("kid"))
    assert _UUID.fullmatch(claims.pop("jti"))
    return header, claims | {
        key: claims[key] - claims["iat"] for key in ("iat", "nbf", "exp") if key in claims
    }


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    require_nomad()
    with (
        TemporaryDirectory(dir="/tmp") as theirs,  # Nomad makes no socket in a deep folder.
        private_network(),
        real_nomad(Path(theirs)) as nomad,
        closing(Cluster(tmp_path_factory.mktemp("muster"))) as cluster,
    ):
        agent = cluster.start_agent()
        yield Side(agent.api, agent.data), Side(nomad.api, Path(theirs, "data"))


@pytest.mark.parametrize("task", [*TASKS, "launched"])
def test_a_task_finds_the_same_variables_files_and_claims(sides, task):
    ours, theirs = (side.findings(task) for side in sides)
    assert ours == theirs


def test_the_keys_are_published_alike(sides):
    def shape(side):
        key = eventually(lambda: side.api.get("/.well-known/jwks.json")["keys"])[0]
        return key | {"kid": len(key["kid"]), "n": len(key["n"])}

    assert shape(sides[0]) == shape(sides[1])


def test_discovery_is_off_without_an_issuer(sides):
    for side in sides:
        reply = side.api.request("GET", "/.well-known/openid-configuration")
        assert (reply.status, reply.text[:32]) == (404, "OIDC Discovery endpoint disabled")
