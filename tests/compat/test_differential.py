"""The same requests go to real Nomad and to Muster. Each difference must be intended, and documented."""

import copy
import re
import sys
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.harness.catalog import wait_until_scheduled
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import ROOT
from tests.harness.waiting import eventually

# By the first cell of its row in docs/reference/differences.md: patterns for "request | place in the answer".
INTENDED = {
    "Status of a bad request": [
        r"(POST jobs (invalid|no namespace)|POST search invalid|GET jobs\?region=mars) \| 500 becomes 400",
        r"(POST namespace|DELETE namespace/default|POST .*/restart no task) \| 500 becomes 400",
        r"(GET allocation/short|POST job/none/evaluate) \| 500 becomes 404",
        r"DELETE (namespace|service/web)/none \| 500 becomes 404",
        r"POST jobs conflict \| 500 becomes 409",
        r"GET allocations\?prefix=zz \| 500 becomes 200",
        r"GET evaluations/count\?filter=\(\( \| 500 becomes 400",
    ],
    "Status of a failed file read": [
        r"GET client/fs/cat/\{alloc\}(\?path=alloc)? \| 200 becomes 400",
        r"GET client/fs/cat/\{alloc\}\?path=(\.\./\.\./x|main/secrets/key) \| 200 becomes 403",
    ],
    "Wording of errors": [
        r"POST validate/job invalid \| body\.(Error|ValidationErrors)",
        r"GET (job/web/submission|service/web\?choose=x|jobs\?(index|wait|per_page)=x|.*path=none) \| body",
        r"GET (\w+\?filter=(\(\(|Stopp==true)|event/stream\?index=x) \| body",
        r"POST (jobs not JSON|jobs/parse invalid) \| body",
        r"GET none \| (body|headers\.Content-Type added)",
    ],
    "`filter`": [
        r"GET \w+\?filter=(JobSummary|JobType|Address)\b.* \| 400 becomes 200",
        r"GET \w+\?filter=(TaskGroups\.Name|Periodic\.Enabled|TaskStates\.x).* \| 400 becomes 200",
        r"GET evaluations\?job=web&filter=.* \| 400 becomes 200",
    ],
    "POST": [r"POST system/gc \| 405 becomes 200"],
    "Content types": [r"GET client/fs/(stream/.*|logs/.*plain=true.*) \| headers\.Content-Type"],
    "`X-Nomad-KnownLeader`": [r"GET job/web/actions \| headers\.X-Nomad-KnownLeader"],
    "Deleting an instance": [r"DELETE service/web/\{instance\} \| 200 becomes 409"],
    "Implicit constraints": [r".* \| body(\.Job|\.Versions)?\.TaskGroups\.Constraints"],
    "Diffs": [r".* \| body\.Diffs?\..*\.Fields\.(DiskMB|IOPS|SecretsMB) absent"],
    "Parsing with `Canonicalize`": [r"POST jobs/parse canonical \| .*\.(LogConfig|Resources)\.\w+ absent"],
    "Plans": [r"POST job/too%2Fbig/plan \| body\.CreatedEvals"],
    "Evaluations": [
        r"GET .*eval.* \| body\.(ClassEligibility|PlanAnnotations|QueuedAllocations|SnapshotIndex) absent",
    ],
    "Placement metrics": [
        r".* \| body\.FailedTGAllocs\.front\.(AllocationTime|ResourcesExhausted\.main\.MemoryMB)",
        r".* \| body\.Metrics\.(AllocationTime|NodesAvailable|NodesInPool|ScoreMetaData\.Scores\..* absent)",
    ],
    "Allocations": [r"GET .*allocation.* \| body\.(Job\.Status|SigningKeyID absent)"],
    "Task events": [r".* \| body\.TaskStates\.main\.Events\.Task Setup absent"],
    "Secrets": [r"GET client/fs/ls/\{alloc\}\?path=main/secrets \| 200 becomes 403"],
    "Nodes": [
        r"GET node.* \| body\.Drivers\.haproxy added",
        r"GET node.* \| body\.(Attributes\..*|Meta\.connect\..* absent|Events\.CreateIndex)",
        r"GET node.* \| body\.(CgroupParent|ComputedClass|IdentitySigningKeyID|Last\w+Index) absent",
        r"GET node.* \| body\.NodeResources\.((Node)?Networks|(Cpu\.\w+Cores|Processors) absent)",
    ],
    "Versions": [
        r"GET (nodes|agent/).* \| body\.(Version|config\.Version\.Version|\w+\.Tags\.build)",
        r"GET (node|agent/).* \| body\..*\.(muster\.supervisor\.\w+|Tags\.(protocol|product)) added",
    ],
    "Agent": [
        r"GET agent/self \| body\.(config|stats)\..* absent",
        r"GET agent/self \| body\.config\.(Client\.Servers|UI\.Enabled|UI\.ShowCLIHints)",
        r"GET agent/(self|members) \| body\.(member|Members)\.(Delegate|Protocol|Tags\.)\w+ absent",
    ],
    "Namespaces": [r"GET namespace.* \| body\.Hash"],
    "`RejectJobRegistration`": [r"POST jobs rejected \| 200 becomes 400"],
}

NOBODY = "00000000-0000-0000-0000-000000000000"
HEADERS = ("Content-Type", "X-Nomad-Index", "X-Nomad-KnownLeader", "X-Nomad-LastContact", "X-Nomad-NextToken")
SERVER = (
    "echo hello; echo hush > secrets/key; "
    f"exec {sys.executable} -m http.server -b 127.0.0.1 $NOMAD_PORT_http >&2"
)
CHECK = {"Name": "up", "Type": "http", "Path": "/", "Interval": 10**9, "Timeout": 5 * 10**9}
WEB = {
    "ID": "web",
    "Meta": {"team": "a"},
    "TaskGroups": [
        {
            "Name": "front",
            "Update": {"MaxParallel": 0},
            "Networks": [{"DynamicPorts": [{"Label": "http"}]}],
            "Services": [
                {"Name": "web", "Provider": "nomad", "PortLabel": "http", "Tags": ["a"], "Checks": [CHECK]}
            ],
            "Tasks": [
                {
                    "Name": "main",
                    "Driver": "raw_exec",
                    "Config": {"command": "/bin/sh", "args": ["-c", SERVER]},
                }
            ],
        }
    ],
}
HCL = """
variable "count" { default = 1 }
job "parsed" {
  group "g" {
    count = var.count
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
}
"""
FILTERS = """
jobs Stop == true
jobs Status == running and Priority == 50
jobs ID matches "^t" or Meta.team != a
jobs Meta.none == ""
jobs Meta.none != x and Meta.none is empty and Meta.none not matches ".*"
jobs "/Meta/team" == a and team in Meta
jobs Periodic is nil and Name is not empty
jobs TaskGroups.0.Count == 2
jobs any TaskGroups as g { any g.Tasks as t { t.Resources.MemoryMB == 9000000 } }
jobs all TaskGroups as i, g { i == 0 and g.Count == 1 }
jobs any Meta as key { key == team }
jobs any Meta as _, value { value contains b }
jobs?per_page=1 ID == web
jobs?per_page=1 ID != web
jobs?per_page=1 Type == service
jobs?prefix=w ID != web
jobs JobSummary.JobID == web
jobs TaskGroups.Name == front
jobs Periodic.Enabled == true
allocations ClientStatus == running and NextAllocation == "" and PreviousAllocation is empty
allocations Job.Meta.team == b
allocations TaskStates.main.State == running and Job.Type == service
allocations AllocatedResources.Tasks.main.Cpu.CpuShares == 100
allocations JobType == service
allocations TaskStates.x.State == running
nodes "kernel.name" in Attributes and Attributes["kernel.name"] == "linux"
nodes "unique.consul.name" in Attributes and Attributes["unique.consul.name"] == "x"
nodes Drivers.raw_exec.Healthy == true and HTTPAddr contains "127.0.0.1"
nodes Address == "127.0.0.1"
evaluations Status == blocked
evaluations FailedTGAllocs is empty and NodeID == "" and JobID == web and Wait == 0
evaluations?job=web JobID == web
evaluations/count JobID == "too/big"
service/web Tags contains "a"
service/web a not in Tags
service/web?choose=1|key Port != 1
deployments Status == running
services ServiceName == none
namespaces Name == none
job/web/allocations ClientStatus == none
job/web/evaluations Status == none
job/web/services Port == 1
node/{node}/allocations ClientStatus == none
"""


def variant(job_id="web", *, count=1, memory=None, **fields):
    job = copy.deepcopy(WEB) | {"ID": job_id, **fields}
    job["TaskGroups"][0]["Count"] = count
    if memory:
        job["TaskGroups"][0]["Tasks"][0]["Resources"] = {"MemoryMB": memory}
    return job


class Transcript:
    """One agent's answers, masked, by request."""

    def __init__(self, api):
        self.api = api
        self.ids = {"nobody": NOBODY}
        self.answers = {}

    def send(self, method, path, body=None, note=""):
        reply = self.api.request(method, "/v1/" + path.format(**self.ids), body)
        label = f"{method} {path} {note}".strip()
        assert label not in self.answers
        is_json = reply.headers["Content-Type"] == "application/json" or reply.body.startswith(b"{")
        headers = {name: reply.headers[name] for name in HEADERS if name in reply.headers}
        self.answers[label] = {
            "status": reply.status,
            "headers": {name: re.sub(r"^\d+", "N", masked(value)) for name, value in headers.items()},
            "body": masked(reply.json if is_json else reply.text),
        }
        return reply

    def note(self, label, value):
        self.answers[label] = {"status": 200, "headers": {}, "body": masked(value)}

    def get(self, paths):
        for path in paths.split():
            self.send("GET", path)

    def settle(self):
        wait_until_scheduled(self.api)


def masked(value, key=""):
    if isinstance(value, dict):
        return {masked(name): masked(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        label = {"Events": "Type", "Fields": "Name"}.get(key)
        if label and value and label in value[0]:
            return {inner[label]: masked(inner) for inner in value}  # One that is missing hides no other.
        return [masked(inner, key) for inner in value]
    if key in ("DataDir", "port"):
        return "<chosen by the harness>"
    if key == "NormScore":
        return round(value, 6)
    if isinstance(value, str):
        value = re.sub(r"[0-9a-f]{8}(-?[0-9a-f]{4}){4}[0-9a-f]{8}", "<id>", value)
        value = re.sub(r"^\d{4}-\d\d-\d\dT[\d:.]+Z$", "<time>", value)
        value = re.sub(r"dispatch-\d+-[0-9a-f]{8}", "<dispatch>", value)
        return re.sub(r"127\.0\.0\.1:\d+", "<address>", value)
    if value and re.search("(Index|Time|Timestamp|UpdatedAt|Port|^Value)$", key):
        return "<number>"
    return value


def differences(nomad, muster, place):
    if isinstance(nomad, dict) and isinstance(muster, dict):
        for key in nomad | muster:
            if key in nomad and key in muster:
                yield from differences(nomad[key], muster[key], f"{place}.{key}")
            else:
                yield (
                    f"{place}.{key} {'absent' if key in nomad else 'added'}",
                    nomad.get(key),
                    muster.get(key),
                )
    elif isinstance(nomad, list) and isinstance(muster, list) and len(nomad) == len(muster):
        for ours, theirs in zip(muster, nomad, strict=True):
            yield from differences(theirs, ours, place)
    elif nomad != muster:
        yield place, nomad, muster


def compare(nomad, muster):
    """Where the statuses differ, the bodies are not comparable."""
    assert list(nomad) == list(muster)
    for label, theirs in nomad.items():
        ours = muster[label]
        if theirs["status"] != ours["status"]:
            yield f"{label} | {theirs['status']} becomes {ours['status']}", theirs["body"], ours["body"]
        else:
            for part in ("headers", "body"):
                yield from differences(theirs[part], ours[part], f"{label} | {part}")


def submit_jobs(side):
    side.send("POST", "validate/job", {"Job": WEB})
    side.send("POST", "validate/job", {"Job": {"ID": "empty"}}, "invalid")
    side.send("POST", "job/web/plan", {"Job": WEB})
    submission = {"Source": "text", "Format": "hcl2", "VariableFlags": {"a": "b"}}
    side.ids["eval"] = side.send("PUT", "jobs", {"Job": WEB, "Submission": submission}).json["EvalID"]
    (instance,) = eventually(lambda: side.api.get("/v1/service/web"))
    side.ids |= {"alloc": instance["AllocID"], "node": instance["NodeID"], "instance": instance["ID"]}
    path = f"/v1/allocation/{instance['AllocID']}"
    eventually(lambda: side.api.get(path)["ClientStatus"] == "running")
    eventually(lambda: [each["Status"] for each in side.api.get(f"{path}/checks").values()] == ["success"])
    eventually(
        lambda: (
            side.api.request("GET", f"/v1/client/fs/logs/{instance['AllocID']}?task=main&type=stdout").body
        )
    )
    huge = variant("too/big", count=2, memory=9_000_000)
    side.send("POST", "job/too%2Fbig/plan", {"Job": huge})
    side.ids["failed"] = side.send("POST", "job/too/big", {"Job": huge}).json["EvalID"]
    side.settle()
    side.send("POST", "job/web/plan", {"Job": variant(count=2), "Diff": True}, "count")
    side.send("POST", "job/web/plan", {"Job": variant(memory=64), "Diff": True}, "memory")
    side.send("POST", "jobs/parse", {"JobHCL": HCL, "Variables": "count = 3"})
    side.send("POST", "jobs/parse", {"JobHCL": HCL, "Canonicalize": True}, "canonical")


def read_everything(side):
    side.get("""
        jobs jobs?prefix=w&meta=true jobs?per_page=1 jobs?per_page=1&next_token=default.web jobs?namespace=*
        jobs?namespace=none jobs?reverse=true job/web job/web?pretty job/web/summary job/too/big/summary
        job/web/versions job/web/submission?version=0 job/web/allocations job/web/evaluations
        job/too%2Fbig/evaluations job/web/deployments job/web/deployment job/web/scale job/web/services
        job/web/actions deployments
        evaluations evaluations?job=web evaluations?status=blocked evaluations?per_page=1 evaluations/count
        evaluation/{eval} evaluation/{failed}?related=true evaluation/{eval}/allocations
        allocations allocations?resources=true&task_states=false allocation/{alloc}
        allocation/{alloc}/services allocation/{alloc}/checks client/allocation/{alloc}/checks
        nodes nodes?resources=true&os=true node/{node} node/{node}/allocations
        services services?namespace=* services?namespace=none services?prefix=zz service/web service/none
        service/web?choose=1|key namespaces namespaces?prefix=zz namespace/default
        operator/scheduler/configuration regions status/leader status/peers
        agent/self agent/health agent/health?type=server agent/members agent/servers
        client/fs/ls/{alloc}?path=main/local client/fs/stat/{alloc}?path=alloc/logs/main.stdout.0
        client/fs/cat/{alloc}?path=alloc/logs/main.stdout.0
        client/fs/readat/{alloc}?path=alloc/logs/main.stdout.0&offset=1&limit=2
        client/fs/stream/{alloc}?path=alloc/logs/main.stdout.0&follow=false
        client/fs/logs/{alloc}?task=main&type=stdout client/fs/logs/{alloc}?task=main&type=stdout&offset=2
        client/fs/logs/{alloc}?task=main&type=stdout&plain=true&origin=end&offset=3
    """)
    side.send("POST", "search", {"Prefix": "w", "Context": "all"})
    side.send("POST", "search", {"Prefix": side.ids["alloc"][:7], "Context": "allocs"}, "allocs")


def filter_lists(side):
    """Only which rows are shown is compared. `read_everything` has compared their fields."""
    for line in FILTERS.strip().splitlines():
        path, expression = line.split(maxsplit=1)
        path += "&" if "?" in path else "?"
        reply = side.api.request("GET", f"/v1/{path.format(**side.ids)}filter={quote(expression)}")
        rows = reply.json if reply.status == 200 else []
        side.answers[f"GET {path}filter={expression}"] = {
            "status": reply.status,
            "headers": {"has more": "X-Nomad-NextToken" in reply.headers},
            "body": rows["Count"] if "Count" in rows else [masked(row.get("ID")) for row in rows],
        }


def ask_badly(side):
    side.get("""
        job/none job/web?namespace=* job/none/versions job/none/summary job/none/allocations
        job/none/evaluations job/none/scale job/none/services job/none/deployment job/web/submission
        job/web/submission?version=9
        evaluation/{nobody} evaluation/{nobody}/allocations allocation/{nobody} allocation/{nobody}/services
        allocation/short allocations?prefix=zz node/{nobody} node/{nobody}/allocations namespace/none
        service/web?choose=x jobs?index=x jobs?wait=x jobs?per_page=x
        jobs?region=mars jobs?filter=(( jobs?filter=Stopp==true deployments?filter=((
        evaluations/count?filter=(( event/stream?index=x none
        client/fs/ls/{nobody} client/fs/ls/{alloc}?path=none client/fs/ls/{alloc}?path=main/secrets
        client/fs/cat/{alloc} client/fs/cat/{alloc}?path=../../x client/fs/cat/{alloc}?path=alloc
        client/fs/cat/{alloc}?path=main/secrets/key client/fs/logs/{alloc} client/fs/logs/{alloc}?task=main
        client/fs/logs/{alloc}?task=none&type=stdout
    """)
    side.send("PATCH", "jobs")
    side.send("POST", "jobs", {}, "no job")
    side.send("POST", "jobs", b"{", "not JSON")
    side.send("POST", "jobs", {"Job": {"ID": "empty"}}, "invalid")
    side.send("POST", "jobs", {"Job": variant(Namespace="none")}, "no namespace")
    side.send("POST", "jobs", {"Job": WEB, "EnforceIndex": True}, "conflict")
    side.send("POST", "job/other", {"Job": WEB})
    side.send("POST", "job/none/evaluate")
    side.send("POST", "job/web/scale", {"Count": 2, "Target": {"Group": "none"}}, "no group")
    side.send("POST", "jobs/parse", {}, "empty")
    side.send("POST", "jobs/parse", {"JobHCL": "job"}, "invalid")
    side.send("POST", "search", {"Context": "none"}, "invalid")
    side.send("POST", "client/allocation/{alloc}/restart", {"TaskName": "none"}, "no task")
    side.send("POST", "namespace", {"Name": "a b"})
    side.send("DELETE", "namespace/none")
    side.send("DELETE", "namespace/default")
    side.send("DELETE", "service/web/none")
    side.send("DELETE", "job/none")


def change_things(side):
    side.send("POST", "namespace/other", {"Name": "other", "Description": "text", "Meta": {"a": "b"}})
    side.get("namespace/other")
    idle = variant("idle", count=0, Namespace="default")
    side.send("POST", "jobs?namespace=other", {"Job": idle})
    side.send(
        "POST",
        "jobs",
        {"Job": variant("too/big", count=5, memory=8_000_000), "PreserveCounts": True},
        "counts",
    )
    side.settle()
    side.get("job/idle job/idle/scale?namespace=other job/too/big/scale job/too/big/versions?diffs=true")
    side.send("POST", "job/web/evaluate", {"JobID": "web"})
    side.send("POST", "job/too/big/scale", {"Count": 3, "Target": {"Group": "front"}, "Message": "more"})
    side.send(
        "POST", "job/too/big/scale", {"Target": {"Group": "front"}, "Error": True, "Meta": {"a": 1}}, "note"
    )
    side.send("GET", "job/too/big/scale", note="scaled")
    side.send("POST", "client/allocation/{alloc}/signal", {"Signal": "SIGCONT"})
    side.send("DELETE", "service/web/{instance}")
    side.send("POST", "client/allocation/{alloc}/restart")
    side.send("POST", "allocation/{alloc}/stop")
    side.settle()  # Nomad can panic if a job is purged while it is being scheduled.
    side.send("DELETE", "job/too/big")
    side.send("DELETE", "job/web?purge=true")
    side.settle()
    side.send("GET", "jobs", note="stopped")
    side.send("PUT", "system/gc")
    side.send("POST", "system/gc")
    side.send("PUT", "system/reconcile/summaries")
    path = "operator/scheduler/configuration"
    side.send("PUT", path + "?cas=99999", {"SchedulerAlgorithm": "spread"})
    side.send("PUT", path, {"PreemptionConfig": {"BatchSchedulerEnabled": True}}, "preemption")
    side.send("PUT", path, {"SchedulerAlgorithm": "spread", "RejectJobRegistration": True})
    side.send("GET", path, note="changed")
    side.send("POST", "jobs", {"Job": idle}, "rejected")


def transcribe(api):
    side = Transcript(api)
    for chapter in (submit_jobs, read_everything, filter_lists, ask_badly, change_things):
        chapter(side)
    return side.answers


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("differential")
    with private_network():
        with real_nomad(folder / "nomad") as nomad:
            theirs = transcribe(nomad.api)
        with closing(Cluster(folder)) as cluster:
            capacity = {"cpu_total_compute": 100000, "memory_total_mb": 100000}  # As Nomad's.
            muster = cluster.add(
                "peer", server={}, client=capacity | {"options": {"driver.allowlist": "raw_exec"}}
            ).start()
            eventually(lambda: muster.api.get("/v1/nodes"))
            ours = transcribe(muster.api)
    return list(compare(theirs, ours))


def surprises(found, intended):
    patterns = [pattern for group in intended.values() for pattern in group]
    return [
        f"{place}: Nomad {theirs!r:.200}, Muster {ours!r:.200}"
        for place, theirs, ours in found
        if not any(re.fullmatch(pattern, place) for pattern in patterns)
    ]


def vanished(found, intended):
    patterns = [pattern for group in intended.values() for pattern in group]
    return [pattern for pattern in patterns if not any(re.fullmatch(pattern, place) for place, _, _ in found)]


def undocumented(intended):
    rows = re.findall(r"^\| (.+?) \|", (ROOT / "docs/reference/differences.md").read_text(), re.MULTILINE)
    return [name for name in intended if name not in rows]


def test_every_difference_is_intended(found):
    assert not (lines := surprises(found, INTENDED)), "\n".join(lines)


def test_every_intended_difference_still_exists(found):
    assert vanished(found, INTENDED) == []


def test_every_intended_difference_is_documented():
    assert undocumented(INTENDED) == []
