"""Names and outputs that were made to harm a terminal or a shell stay text, in commands and in completion."""

import base64
import json
import os
import re
import subprocess
import unicodedata
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from muster.cli.completing.offers import offer_for
from muster.cli.formats import job_target
from muster.cli.main import main
from muster.client.nomad import NomadClient
from tests.harness import jobs
from tests.harness.muster import Cluster
from tests.harness.shells import interactive_shell
from tests.harness.waiting import eventually

HARM = "\x1b]0;title\x07\x1b[2J\x9b2J\r\u202e\u200f\u200b日本\nFORGED"
# Muster refuses control codes in the names of jobs, groups and tasks, but the command also talks to agents
# that may not. So there the agent holds this mark, and the `muster` fixture swaps the two on the way.
MARK = "HARMFUL"
JOB, GROUP, TASK = f"odd{HARM}", f"group{HARM}", f"task{HARM}"
# Each starts with letters that no other does. A job's id may hold no space, so they are keys.
KEYS = [
    "a1 two 'single' \"double\" back\\slash:colon=equals@at café日本",
    "b1$(touch ran)`touch ran`(touch ran);touch ran !! *?[x]{a,b}#&|<>~'",
]
TWINS = ["i1$(touch ran)`touch ran` a", "i1$(touch ran)`touch ran`$b"]
ESCAPE_KEY = "f1\x1b]0;title\x07"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terminal")
    with closing(Cluster(folder)) as cluster:
        agent = cluster.start_agent(meta={"rack": HARM})
        script = 'printf %s "$HARM"; printf %s "$HARM" > "local/$HARM"; exec sleep 600'
        check = {"Name": HARM, "Type": "script", "Interval": jobs.SECOND, "Timeout": 10 * jobs.SECOND}
        check |= {"Command": "/bin/sh", "Args": ["-c", 'printf %s "$HARM"; exit 2']}
        service = jobs.service("odd", Provider="consul", Tags=[HARM], Checks=[check])
        task = jobs.shell_task(f"task{MARK}", script, Env={"HARM": HARM}, Services=[service])
        job = jobs.job(jobs.group(task, name=f"group{MARK}"), name=f"odd{MARK}", Meta={"note": HARM})
        agent.run(job)
        agent.run(jobs.job(jobs.group(jobs.shell_task("t", "true"), Count=0), name="-purge"))
        agent.api.post("/v1/namespace/other", {"Name": "other", "Description": HARM})
        idle = jobs.group(jobs.shell_task("t", "true"), Count=0)
        agent.run(jobs.job(idle, name="elsewhere", Namespace="other"))
        agent.api.put("/v1/var/app/db/login", {"Items": {HARM: HARM}})
        value = base64.b64encode(b"v").decode()
        keys = [*KEYS, ESCAPE_KEY, "e1:colon=equals@at", "g1\u202e", "h1/inner", *TWINS, f"z{HARM}"]
        agent.consul.put("/v1/txn", [{"KV": {"Verb": "set", "Key": key, "Value": value}} for key in keys])
        [allocation] = eventually(lambda: agent.api.get("/v1/allocations"))
        eventually(lambda: "FORGED" in agent.consul.get("/v1/health/checks/odd")[0]["Output"])
        eventually(lambda: agent.api.get(f"/v1/client/fs/ls/{allocation['ID']}?path=task{MARK}/local"))
        yield SimpleNamespace(
            agent=agent,
            job=job,
            allocation=allocation["ID"],
            node=allocation["NodeID"],
            environment={"NOMAD_ADDR": agent.api.url, "CONSUL_HTTP_ADDR": agent.consul.url},
        )


@pytest.fixture
def muster(site, monkeypatch, capsysbinary, tmp_path):
    """Runs a command in this process, and returns all that it printed."""
    for name in [name for name in os.environ if name.startswith(("NOMAD_", "CONSUL_"))]:
        monkeypatch.delenv(name)
    for name, value in {**site.environment, "MUSTER_COMPLETION_TIMEOUT": "60s", "MUSTER_DEBUG": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    fetch, target = NomadClient.fetch, NomadClient._target

    def swapped_answer(*request):
        content, headers = fetch(*request)
        return content.replace(MARK.encode(), json.dumps(HARM)[1:-1].encode()), headers

    def swapped_target(*request):
        return re.sub(f"(odd|task|rolled){quote(HARM, safe='')}", rf"\1{MARK}", target(*request))

    monkeypatch.setattr(NomadClient, "fetch", swapped_answer)
    monkeypatch.setattr(NomadClient, "_target", swapped_target)

    def run(*words):
        main(list(words))
        return b"".join(capsysbinary.readouterr()).decode()

    return run


def assert_is_only_text(output):
    assert {each for each in output if unicodedata.category(each) in ("Cc", "Cf")} <= {"\n", "\t"}, output
    assert not re.search("^FORGED", output, re.MULTILINE), output


@pytest.mark.parametrize(
    "line",
    [
        "job status",
        "job status -verbose -evals odd",
        "job allocs odd",
        "job deployments -latest odd",
        "job history odd -full",
        "job inspect odd",
        "job scale odd nothing 1",
        "job restart -yes -group nothing{HARM} odd",
        "job stop nothing{HARM}",
        "status odd",
        "alloc status -verbose -stats {allocation}",
        "alloc checks {allocation}",
        "alloc logs {allocation} nothing",
        "alloc fs {allocation} {TASK}/local",
        "alloc fs -stat {allocation} {TASK}/local/{HARM}",
        "alloc fs {allocation} nothing{HARM}",
        "deployment list",
        "eval list -verbose",
        "node status -verbose {node}",
        "node meta read -node-id {node}",
        "node pool jobs default",
        "namespace list",
        "service list -all",
        "service info odd",
        "service why odd",
        "service why nothing{HARM}",
        "service history odd",
        "service why -verbose odd",
        "service info -all -verbose odd",
        "var get -out table app/db/login",
        "var get -out hcl app/db/login",
        "var get -item nothing{HARM} app/db/login",
        "kv get -keys z",
        "kv get -recurse z",
        "kv get -detailed z{HARM}",
        "kv get nothing{HARM}",
        "kv put y{HARM} v",
        "kv delete y{HARM}",
        "kv export z",
        "server force-leave {HARM}",
    ],
)
def test_a_command_shows_harmful_text_spelled_out(site, muster, line):
    output = muster(*(word.format(HARM=HARM, TASK=TASK, **vars(site)) for word in line.split()))
    assert_is_only_text(output)
    assert re.search(r"\\(x|u00|U000000)1b", output), output


def test_so_do_a_plan_and_a_rollout_that_fails(site, muster, tmp_path):
    update = {"HealthyDeadline": 60 * jobs.SECOND, "MinHealthyTime": jobs.SECOND, "MaxParallel": 1}
    group = jobs.group(
        jobs.task(f"task{MARK}", f"/nothing{HARM}"),
        name=f"group{MARK}",
        Services=[jobs.service("rolled", Checks=[])],
        Update=update | {"ProgressDeadline": 0},
        RestartPolicy=jobs.restart_policy(Attempts=0),
        ReschedulePolicy={"Attempts": 0, "Unlimited": False},
    )
    job = jobs.job(group, name=f"rolled{MARK}", Namespace="other", Meta={"日本": HARM, "note": "x"})
    (tmp_path / "job.json").write_text(json.dumps({"Job": job}))
    plan, rollout = muster("job", "plan", "-verbose", "job.json"), muster("job", "run", "job.json")
    assert_is_only_text(plan + rollout)
    assert len(set(re.findall(r'Meta\[(?:日本|note)\]:( +)"', plan))) == 1  # Both are four columns wide.
    assert "/nothing\\x1b" in rollout
    assert rollout.endswith("  muster service why -namespace=other rolled\n")


def test_service_info_points_to_why_when_it_has_nothing_to_list(muster):
    for name in ("odd", "absent"):
        assert muster("service", "info", name).endswith(f"To learn why: muster service why {name}\n")


def test_what_is_asked_for_as_data_is_not_changed(site, muster):
    assert muster("alloc", "logs", site.allocation) == HARM
    assert muster("alloc", "fs", site.allocation, f"{TASK}/local/{HARM}") == HARM
    assert muster("var", "get", "-item", HARM, "app/db/login") == HARM


def test_a_command_that_is_suggested_can_be_pasted():
    words = job_target({"ID": f"-x'$(id){HARM}", "Namespace": "a b"})
    assert_is_only_text(words)
    printed = subprocess.check_output(["bash", "-c", f"printf '%s|' {words}"]).decode()
    assert printed == f"-namespace=a b|--|-x'$(id){HARM}|"


def test_ui_links_to_what_is_named(site, muster, monkeypatch, tmp_path):
    page = f"{site.agent.api.url}/ui/"
    monkeypatch.setenv("NOMAD_ADDR", site.agent.api.url.replace("//", "//user:password@"))
    monkeypatch.setenv("NOMAD_TOKEN", "8539d353-6b01-647e-5824-8f96f73d34cd")
    for words, link in [
        ([], ""),
        ([JOB], f"jobs/{quote(JOB, safe='')}?namespace=default"),
        (["odd"], "services/odd?namespace=default"),
        (["-service", "od"], "services/odd?namespace=default"),
        (["-namespace=*", "else"], "jobs/elsewhere?namespace=other"),
        ([site.allocation[:8]], f"allocations/{site.allocation}?namespace=default"),
        ([site.node[:8]], f"nodes/{site.node}"),
    ]:
        assert muster("ui", "-show-url", *words) == f"{page}{link}\n"
    assert "no job, service, allocation or node matches" in muster("ui", "nothing")

    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$1" > opened')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    assert site.agent.cli("ui", "odd", cwd=tmp_path).stderr == ""
    assert (tmp_path / "opened").read_text() == f"{page}services/odd?namespace=default"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("job status ", [JOB]),
        ("job stop -- ", ["-purge", JOB]),
        ("job stop -- -purge ", [JOB]),
        ("job status -namespace other e", ["elsewhere"]),
        ("job status --namespace=* e", ["elsewhere"]),
        ("job status -namespace=", ["default", "other"]),
        ("job status -region ", ["global"]),
        ("job scale odd ", [GROUP]),
        ("job revert odd ", ["0"]),
        ("job restart odd -task ", [TASK]),
        ("eval list -job o", [JOB]),
        ("alloc status ", ["{allocation}"]),
        ("alloc status {allocation:.3}", ["{allocation}"]),
        ("alloc logs {allocation:.4} ", [TASK]),
        ("logs -job o", [JOB]),
        ("logs -job odd ", [TASK]),
        ("fs {allocation} al", ["alloc/"]),
        ("fs -job odd alloc/l", ["alloc/logs/"]),
        ("node drain -enable ", ["{node}"]),
        ("node meta read -node-id=", ["{node}"]),
        ("node pool info d", ["default"]),
        ("doctor -node ", ["agent"]),
        ("server force-leave ", ["agent.global"]),
        ("service info ", ["odd"]),
        ("service why ", ["odd"]),
        ("service history -since 1h ", ["odd"]),
        ("service watch o", ["odd"]),
        ("var get ", ["app/"]),
        ("var put app/db/l", ["app/db/login"]),
        ("kv get h", ["h1/"]),
        ("ui od", [JOB, "odd"]),
        ("acl policy info ", []),
    ],
)
def test_names_are_offered_from_the_cluster(site, muster, line, expected):
    offer = offer_for(line.format(**vars(site)).split(" "))
    assert [each.text for each in offer.candidates] == [each.format(**vars(site)) for each in expected]


@pytest.mark.parametrize(
    ("line", "route", "field"),
    [
        ("deployment promote ", "deployments", "ID"),
        ("eval status ", "evaluations", "ID"),
        ("service delete odd ", "service/odd?all=true", "ID"),
        ("operator root keyring remove ", "operator/keyring/keys", "KeyID"),
    ],
)
def test_ids_are_offered_as_the_api_lists_them(site, muster, line, route, field):
    def agree():
        offered = {each.text.replace(HARM, MARK) for each in offer_for(line.split(" ")).candidates}
        assert offered == {each[field] for each in site.agent.api.get(f"/v1/{route}")}
        return offered

    eventually(agree)


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def shell(request, site, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    (home / "my jobs").mkdir()
    (home / "my jobs/web.hcl").touch()
    (home / "my notes").touch()
    with interactive_shell(request.param, home, **site.environment) as shell:
        yield shell
        assert not (home / "ran").exists()
        assert not shell.terminal.shows("\x1b]0;title")
        assert not shell.terminal.shows("\u202e")


def test_a_shell_completes_commands_flags_and_files(shell):
    assert shell("muster depl\tprom\t-deta\t") == ["deployment", "promote", "-detach"]
    assert shell("muster var get -out=ta\t-ca-path=my\t") in (
        ["var", "get", "-out=table", f"-ca-path=my jobs{end}"] for end in ("/", "")
    )
    assert shell("muster run -var-file=my\\ n\tmy\\ j\tw\t") == [
        "run",
        "-var-file=my notes",
        "my jobs/web.hcl",
    ]
    assert shell("muster kv put h\ti\t@my\\ n\t") == ["kv", "put", "h1/inner", "@my notes"]


def test_a_shell_honours_the_flags_before(shell):
    assert shell("muster stop -address=$NOMAD_ADDR -namespace other el\t")[-1] == "elsewhere"


@pytest.mark.parametrize("opening", ["", *(pytest.param(each, marks=pytest.mark.lengthy) for each in "'\"")])
def test_a_shell_inserts_a_name_as_text(shell, opening):
    for key in KEYS:
        assert shell(f"muster kv get {opening}{key[0]}\t") == ["kv", "get", key]


def test_a_shell_spells_out_control_codes_or_leaves_the_name_out(shell):
    assert shell("muster kv get f\t")[-1] == ESCAPE_KEY
    assert shell("muster kv get g\t")[-1] == ("g1\u202e" if shell.name == "bash" else "g")


def test_a_shell_goes_on_within_a_name(shell):
    assert shell("muster kv get e1:colon=e\t")[-1] == "e1:colon=equals@at"
    dollar = "$" if shell.name == "zsh" else "\\$"  # Zsh also inserts the backslash that the two share.
    assert shell(f"muster kv get i\t{dollar}\t")[-1] == TWINS[1]


@pytest.mark.lengthy
def test_more_tabs_do_not_expand_what_was_inserted(shell):
    assert shell("muster kv get i\t\t\t\t ")[2].startswith(TWINS[1].removesuffix("$b"))


def test_a_shell_lists_names_with_what_they_are(shell):
    shell.begin("muster job status -namespace \t" + "\t" * (shell.name == "bash"))
    shell.terminal.wait_for("\\x1b]0;title")
    assert shell.finish("other")[-1] == "other"
