"""A job that gives a message much to refer to."""

from tests.unit.jobspec.documents import TCP_CHECK, document, task_document


def shop(tag="a", **job):
    service = {"Name": "own-${NOMAD_ALLOC_INDEX}", "PortLabel": "http", "Checks": [TCP_CHECK]}
    template = {"DestPath": "local/out", "EmbeddedTmpl": '{{ service "api" }}{{ keyOrDefault "a" "" }}'}
    tasks = [
        task_document(Services=[service], Templates=[template], Resources={"Cores": 2}),
        task_document("init", Lifecycle={"Hook": "prestart", "Sidecar": True}),
    ]
    return document(
        job=job,
        group={"Count": 1 if job.get("Type") == "system" else 2, "Tasks": tasks},
        service={"Tags": [tag, "${meta.rack}"], "TaggedAddresses": {"wan": "${meta.rack}"}},
        check={},
    )
