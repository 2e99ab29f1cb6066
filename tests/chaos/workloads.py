"""The jobs of a storm. Each has one service, of its own name."""

from tests.harness import jobs
from tests.harness.programs import require

ORDERED = {"web": "nomad", "api": "consul", "cache": "nomad"}  # With each one's provider.
STEADY = "steady"  # On every node. It gets no order, and restarts if its template's key seems to change.
GOSSIP = "gossip"  # On every node. Each restarts whenever the list of them all changes.
NAMES = [*ORDERED, STEADY, GOSSIP]
FIXED_KEY = "fixed"
_SOON = 200 * jobs.MILLISECOND


def ordered_job(name, version, count):
    pace = {"MaxParallel": 2, "MinHealthyTime": _SOON}
    group = _group(name, ORDERED[name], {"Env": {"VERSION": version}}, Count=count, Update=pace, Migrate=pace)
    return jobs.job(group, name=name)


def system_jobs():
    texts = {
        STEADY: f'{{{{ keyOrDefault "{FIXED_KEY}" "gone" }}}}',
        GOSSIP: f'{{{{ range nomadService "{GOSSIP}" }}}}{{{{ .Address }}}}:{{{{ .Port }}}} {{{{ end }}}}',
    }
    for name, text in texts.items():
        template = {"EmbeddedTmpl": text, "DestPath": "local/text", "Splay": 0}
        yield jobs.job(_group(name, "nomad", {"Templates": [template]}), name=name, Type="system")


def _group(name, provider, task_fields, **fields):
    listen = "${NOMAD_IP_http}:${NOMAD_PORT_http}"
    task = jobs.task("web", require("busybox"), "httpd", "-f", "-p", listen, **task_fields)
    check = {"Name": "alive", "Type": "tcp", "Interval": 5 * jobs.SECOND, "Timeout": 10 * jobs.SECOND}
    service = jobs.service(name, Provider=provider, Checks=[check])
    return jobs.group(task, Services=[service], ShutdownDelay=_SOON, **fields)
