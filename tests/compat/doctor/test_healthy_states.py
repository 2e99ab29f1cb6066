"""With its default -settle, the doctor finds nothing in a healthy cluster, in either catalog."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.compat.doctor.nomad_clean import (
    PROVIDERS,
    entries,
    everything,
    job_indexes,
    run_in_every_namespace,
    run_oddities,
    start_host,
)
from tests.compat.doctor.nomad_faults import wait_for_deployment
from tests.compat.doctor.nomad_healthy import ON_A_LIVE_CLIENT, Disconnected
from tests.compat.doctor.ward_tools import (
    doctor_tokens,
    examine,
    httpd,
    job,
    open_is_slow,
    run,
    running,
    service,
    submit,
    tcp_check,
    together,
)
from tests.harness.jobs import SECOND
from tests.harness.patient import WATCHFUL_SERVER
from tests.harness.waiting import eventually

pytestmark = pytest.mark.timeout(600)


def assert_clean(report):
    assert (report.findings, report.blind, report.code) == ([], [], 0)


@open_is_slow
def test_a_clean_cluster(ward):
    server, client = start_host(ward)
    run_oddities(ward, server, client)
    run_in_every_namespace(ward, server)  # Nomad syncs in order, so nothing is then on its way to Consul.
    before = everything(ward, server)
    assert_clean(examine(ward, server, **doctor_tokens(ward, server)))
    assert_clean(examine(ward, server, "-fix", "-yes", "-force", "-allow-restart"))
    assert everything(ward, server) == before


@open_is_slow
def test_states_that_look_like_drift(ward):
    server, _ = start_host(ward)
    tokens = doctor_tokens(ward, server)
    workloads = [state(ward, server, provider) for state in ON_A_LIVE_CLIENT for provider in PROVIDERS]
    together(*(each.prepare for each in workloads))
    together(*(each.enter for each in workloads))
    before = job_indexes(server)

    # A purged job is also examined alone, so that no other job's delay stands in for its own.
    runs = [(), ("-fix", "-yes"), *((f"-service={provider}-purged-task",) for provider in PROVIDERS)]
    for report in together(*(lambda flags=flags: examine(ward, server, *flags, **tokens) for flags in runs)):
        assert_clean(report)
    assert job_indexes(server) == before


@open_is_slow
def test_a_disconnected_client(ward):
    server, client = start_host(ward, **WATCHFUL_SERVER)
    tokens = doctor_tokens(ward, server)
    workloads = [Disconnected(ward, server, provider) for provider in PROVIDERS]
    together(*(each.prepare for each in workloads))
    with client.frozen():
        together(*(each.enter for each in workloads))
        before = everything(ward, server)
        report = examine(ward, server, "-fix", "-yes", "-force", **tokens)
        assert everything(ward, server) == before
    assert_clean(report)


def release(provider, version):
    name = f"{provider}-web"
    update = {"MaxParallel": 1, "Canary": 1, "MinHealthyTime": SECOND, "HealthCheck": "checks"}
    tags = {"Tags": ["live"], "CanaryTags": ["canary"], "Checks": [tcp_check()]}
    web = httpd(Env={"VERSION": str(version)}, Services=[service(f"{name}-task", provider, **tags)])
    group = {"Count": 3, "Update": update, "ShutdownDelay": SECOND}
    return job(name, web, services=[service(name, provider, **tags)], group=group)


def first_release(server, provider):
    run(server, release(provider, 0))
    wait_for_deployment(server, f"{provider}-web", "successful")


def second_release(ward, server, provider):
    name = f"{provider}-web"
    submit(server, release(provider, 1))
    path = f"/v1/deployment/{wait_for_deployment(server, name, 'running')['ID']}"
    eventually(lambda: server.api.get(path)["TaskGroups"]["app"]["HealthyAllocs"], timeout=90, interval=0.2)
    eventually(lambda: len(entries(ward, server, provider, name)) == 4)
    deployment = server.api.get(path)["ID"]
    server.api.post(f"/v1/deployment/promote/{deployment}", {"DeploymentID": deployment, "All": True})
    wait_for_deployment(server, name, "successful")
    assert [each["JobVersion"] for each in running(server, name)] == [1, 1, 1]


@open_is_slow
def test_a_rolling_deploy_with_canaries(ward):
    server, _ = start_host(ward)
    tokens = doctor_tokens(ward, server)
    together(*(lambda provider=provider: first_release(server, provider) for provider in PROVIDERS))

    # A doctor with a suspect waits, so they overlap to catch the deploy at many moments.
    with ThreadPoolExecutor(12) as pool:
        deploys = [pool.submit(second_release, ward, server, provider) for provider in PROVIDERS]
        doctors = []
        while not all(each.done() for each in deploys):
            if sum(not each.done() for each in doctors) < 6:
                doctors.append(pool.submit(examine, ward, server, **tokens))
            time.sleep(1)
    for each in deploys:
        each.result()
    for each in doctors:
        assert_clean(each.result())
