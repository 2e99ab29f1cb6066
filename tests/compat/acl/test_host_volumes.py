"""Which tokens may have a host volume mounted, on Muster and on real Nomad."""

from tests.harness.acl import new_token, start_closed
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.unit.jobspec.documents import document, with_volume

# Each with the values of `read_only` that it allows.
_RULES = {
    "": (),
    'host_volume "data" { policy = "write" }': (),  # The volume's name in the job, not its source.
    'host_volume "shared" { policy = "read" }': (True,),
    'host_volume "sh*" { capabilities = ["mount-readwrite"] }': (True, False),
    'host_volume "*" { policy = "write" }\nhost_volume "shared" { policy = "deny" }': (),
}
_OPEN = ("validate", "plan", "scale up", "scale down")


def _verdicts(api):
    api.post("/v1/operator/scheduler/configuration", {"PauseEvalBroker": True})
    verdicts = {}
    for number, rules in enumerate(_RULES):
        token = new_token(api, f'namespace "default" {{ policy = "write" }}\n{rules}')
        weak = api.with_token(token["SecretID"])
        for read_only in (True, False):
            name = f"shop-{number}-{read_only}"
            job = document(**with_volume(ReadOnly=read_only), job={"ID": name})
            api.post("/v1/jobs", {"Job": job})
            api.post("/v1/jobs", {"Job": document(job={"ID": name})})  # Only the first has the volume.
            requests = {
                "revert": (f"job/{name}/revert", {"JobID": name, "JobVersion": 0}),
                "validate": ("validate/job", {"Job": job}),
                "plan": (f"job/{name}/plan", {"Job": job}),
                "register": ("jobs", {"Job": job}),
                "scale up": (f"job/{name}/scale", {"Target": {"Group": "web"}, "Count": 2}),
                "scale down": (f"job/{name}/scale", {"Target": {"Group": "web"}, "Count": 0}),
            }
            for action, (path, body) in requests.items():
                verdicts[rules, read_only, action] = weak.request("POST", f"/v1/{path}", body).status
                api.post("/v1/jobs", {"Job": job})
    return verdicts


def _expected(verdicts):
    return {
        (rules, read_only, action): 200 if action in _OPEN or read_only in _RULES[rules] else 403
        for rules, read_only, action in verdicts
    }


def test_a_host_volume_needs_its_capability(cluster, tmp_path):
    with private_network(), real_nomad(tmp_path / "nomad", has_acls=True) as nomad:
        theirs = _verdicts(nomad.api)
    assert theirs == _expected(theirs)
    assert _verdicts(start_closed(cluster, client=None).api) == theirs
