"""Real Nomad's `node intro create`, against real Nomad and against Muster."""

import json
import subprocess

from tests.harness.acl import new_token, start_closed
from tests.harness.handmade import Wire, hello_of, refusal
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import clean_environment, require_nomad

RULES = ('node { policy = "write" }', 'node { policy = "read" }', 'operator { policy = "write" }')


def create(api, rules, *flags):
    environment = clean_environment(NOMAD_ADDR=api.url, NOMAD_TOKEN=new_token(api, rules)["SecretID"])
    command = [require_nomad(), "node", "intro", "create", "-json", *flags]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_it_needs_what_it_needs_in_nomad_and_its_flags_hold(cluster, tmp_path):
    require_nomad()
    with private_network(), real_nomad(tmp_path / "nomad", has_acls=True) as nomad:
        agent = start_closed(cluster, client=None)
        for api in (nomad.api, agent.api):
            results = [create(api, each) for each in RULES]
            assert [each.returncode for each in results] == [0, 1, 1]
            assert list(json.loads(results[0].stdout)) == ["JWT"]
            assert all("403" in each.stderr for each in results[1:])
        made = create(agent.api, RULES[0], "-node-name=n1", "-node-pool=gpu", "-ttl=15m")
        secret = json.loads(made.stdout)["JWT"]
        assert 'pool "gpu"' in refusal(agent, hello_of("n1", join_secret=secret))
        assert 'named "n1"' in refusal(agent, hello_of("n2", pool="gpu", join_secret=secret))
        with Wire(agent) as wire:
            wire.join(hello_of("n1", pool="gpu", join_secret=secret))
