"""Filters, regions, the report in words, saved observations, and ways of connecting."""

import json
import socket
import subprocess

import pytest

from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor.consul_hosts import wait
from tests.compat.doctor.nomad_faults import delete_live_entry, start
from tests.compat.doctor.ward_tools import (
    consul_entries,
    doctor_tokens,
    examine,
    httpd,
    job,
    nomad_entries,
    outcome,
    run,
    service,
    submit,
    together,
    web_job,
)
from tests.harness.programs import NOMAD_VERSION, OLD_NOMAD_VERSION, require

FIX = ("-settle=0s", "-fix", "-yes", "-verify=0s")
on_new_nomad = pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, False)])


def named(report):
    return sorted(each["ServiceName"] for each in report.findings)


@on_new_nomad
def test_filters_pick_findings_and_one_that_matches_nothing_is_blind(ward):
    server = hosts.start_servers(ward)
    first, second = hosts.start_hosts(ward, server, 11, 12)
    server.api.post("/v1/namespace/shop", {"Name": "shop"})
    *entries, _ = together(
        lambda: start(ward, server, web_job("web", on=first.nomad)),
        lambda: start(ward, server, web_job("cart", on=second.nomad, Namespace="shop")),
        lambda: hosts.serve(ward, server, first, "api"),
    )
    for entry in entries:
        delete_live_entry(ward, server, entry)
    hosts.register_unknown(ward.consul, "api", 1)
    hosts.register_unknown(ward.consul, "ghost", 1)
    wait(lambda: consul_entries(ward, "ghost"))

    expected = {
        "": ["api", "cart", "ghost", "web"],
        "-namespace=*": ["api", "cart", "ghost", "web"],
        "-region=global": ["api", "cart", "ghost", "web"],
        "-datacenter=dc1": ["api", "cart", "ghost", "web"],
        "-namespace=shop": ["cart"],
        "-namespace=default": ["api", "web"],
        "-job=web -job=api": ["api", "web"],
        "-service=ghost -service=cart": ["cart", "ghost"],
        "-node=nomad-11": ["web"],
        "-node=consul-12": ["cart"],
        f"-node={entries[1]['NodeID'][:8]}": ["cart"],
        "-local": ["api", "ghost"],
        "-consul=false": ["cart", "web"],
    }
    for flags, names in expected.items():
        report = examine(ward, server, "-settle=0s", *flags.split(), NOMAD_NAMESPACE="other")
        assert (named(report), report.blind, report.code) == (names, [], 2), flags
    for flag in (
        "-namespace",
        "-job",
        "-service",
        "-node",
        "-region",
        "-node=nomad-11 -job",
        "-local -service",
    ):
        report = examine(ward, server, "-settle=0s", *f"{flag}=wbe".split())
        assert (report.findings, report.code) == ([], 1), flag
        assert '"wbe"' in report.blind[0]

    unaware = examine(ward, server, "-settle=0s", "-job=api", CONSUL_HTTP_ADDR="")
    assert (unaware.findings, unaware.code) == ([], 1)
    assert "CONSUL_HTTP_ADDR" in unaware.blind[0]

    assert examine(ward, server, *FIX, "-job=cart").code == 0
    assert nomad_entries(server, "cart", "shop")
    assert not nomad_entries(server, "web")
    assert consul_entries(ward, "ghost")


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, True)])
def test_a_saved_observation_gives_the_same_diagnosis_and_no_secret(ward):
    server = hosts.start_servers(ward)
    host = hosts.start_host(ward, server, 11)
    secret = "correct-horse-battery"
    template = {"DestPath": "local/file", "EmbeddedTmpl": secret}
    task = httpd(Env={"PASSWORD": secret}, Meta={"key": secret}, Templates=[template])
    entry, _ = together(
        lambda: start(ward, server, job("web", task, services=[service("web", Tags=[secret])])),
        lambda: hosts.serve(ward, server, host, "api"),
    )
    delete_live_entry(ward, server, entry)
    check = {"CheckID": "ttl", "Name": "ttl", "TTL": "1h", "Notes": secret}
    hosts.register_unknown(ward.consul, "ghöst", 1, Tags=[secret], Meta={"key": secret}, Check=check)
    ward.consul.api.put("/v1/agent/check/update/ttl", {"Status": "warning", "Output": secret})
    wait(lambda: secret in [each["Output"] for each in ward.consul.api.get("/v1/health/state/warning")])
    tokens = doctor_tokens(ward, server)

    live = examine(ward, server, "-settle=1s", "-save=seen.json", **tokens)
    words = ward.doctor(server, "-settle=1s", **tokens)
    for daemon in ward.daemons:
        daemon.kill()

    assert named(live) == ["ghöst", "web"]
    saved = ward.folder / "seen.json"
    assert saved.stat().st_mode & 0o077 == 0
    text = saved.read_text()
    assert [each for each in (secret, *tokens.values()) if each in text] == []
    (ward.folder / "mailed.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(json.loads(text), indent=1).replace("\n", "\r\n").encode()
    )
    for name in ("seen.json", "mailed.json"):
        replayed = examine(ward, server, f"-from={name}")
        assert (replayed.findings, replayed.blind, replayed.code) == (live.findings, [], 2)

    assert words.returncode == 2
    for phrase in (
        'missing "web" on nomad-11',
        'unverified "ghöst" on consul-10',
        "Evidence:",
        "Lasting cure:",
    ):
        assert phrase in words.stdout
    assert "Suspect: missing web on nomad-11" in words.stderr
    assert "Nomad 1.11.3" in words.stderr


@on_new_nomad
@pytest.mark.parametrize("until_forgotten", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_all_regions_are_audited_and_an_absent_one_proves_nothing(ward, until_forgotten):
    server = hosts.start_servers(ward)
    joined = {"server_join": {"retry_join": [server.address]}}
    far = ward.start_nomad_server("127.0.0.20", region="far", server=joined)
    wait(lambda: server.api.get("/v1/regions") == ["far", "global"])
    consul = ward.start_consul("127.0.0.21")
    host = hosts.Host(consul, ward.start_nomad_client(far, "127.0.0.21", consul, region="far"))
    portless = [service("api", "consul", PortLabel="")]
    entry, _ = together(
        lambda: start(ward, far, web_job("web", Region="far")),
        lambda: run(far, job("api", services=portless, Region="far")),
    )
    live = hosts.listed(ward, "api")
    fault = delete_live_entry(ward, far, entry)

    report = examine(ward, server, *FIX)
    assert [(each["Kind"], each["Region"], outcome(each)) for each in report.findings] == [
        ("missing", "far", "repaired")
    ]
    assert fault.is_listed(far)

    far.kill()
    if until_forgotten:
        wait(lambda: server.api.get("/v1/regions") == ["global"])
    report = examine(ward, server, *FIX)
    assert (report.findings, report.code) == ([], 1)
    assert '"far"' in report.blind[0]
    assert live["ServiceID"] in host.services()


@on_new_nomad
def test_all_of_consuls_datacenters_are_audited(ward):
    server = hosts.start_servers(ward)
    alone = {"server": True, "bootstrap": True, "retry_join": [], "retry_join_wan": [ward.consul.address]}
    far = ward.start_consul("127.0.0.20", datacenter="dc2", **alone)
    wait(lambda: len(ward.consul.api.get("/v1/catalog/datacenters")) == 2)
    ghost = hosts.register_unknown(far, "ghost", 1)
    wait(lambda: ward.consul.api.get("/v1/catalog/service/ghost?dc=dc2"))

    assert examine(ward, server, "-settle=0s", "-datacenter=dc1").code == 0
    finding = examine(ward, server, *FIX).one(ServiceID=ghost)
    assert (finding["Datacenter"], outcome(finding)) == ("dc2", "repaired")
    assert far.api.get("/v1/agent/services") == {}


@on_new_nomad
def test_an_unknown_allocation_on_a_foreign_agent_goes_only_if_it_shows_no_life(ward):
    server = hosts.start_servers(ward)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        kept = [
            hosts.register_unknown(ward.consul, "listens", listener.getsockname()[1]),
            hosts.register_unknown(ward.consul, "passes", 1, Check={"TTL": "1h", "Status": "passing"}),
            hosts.register_unknown(ward.consul, "portless", 0),
        ]
        copied = {"ID": kept[1], "Service": "copied", "Address": "127.0.0.1", "Port": 1}
        check = {"Name": "held", "Status": "passing", "ServiceID": kept[1]}
        ward.consul.api.put(
            "/v1/catalog/register", {"Node": "x", "Address": "127.0.0.9", "Service": copied, "Check": check}
        )
        hosts.register_unknown(ward.consul, "refuses", 1, Check={"TTL": "1h"})
        wait(lambda: consul_entries(ward, "refuses"))
        report = examine(ward, server, *FIX)
    kinds = {each["ServiceName"]: each["Kind"] for each in report.findings}
    assert kinds == dict.fromkeys(("listens", "passes", "portless", "copied"), "unverified") | {
        "refuses": "zombie"
    }
    assert report.code == 1
    assert consul_entries(ward, "refuses") == []
    assert set(kept) <= ward.consul.api.get("/v1/agent/services").keys()


@on_new_nomad
def test_consul_over_mutual_tls_and_a_unix_socket(ward):
    key, certificate, path = (str(ward.folder / name) for name in ("key.pem", "cert.pem", "api.sock"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    files = ["subjectAltName=DNS:consul.test", "-keyout", key, "-out", certificate]
    subprocess.run([require("openssl"), *request.split(), *files], check=True, capture_output=True)
    tls = {"ca_file": certificate, "cert_file": certificate, "key_file": key, "verify_incoming_https": True}
    listeners = {"ports": {"dns": -1, "https": 8501}, **tls}
    ward.start_consul("127.0.0.10", addresses={"http": f"127.0.0.10 unix://{path}"}, **listeners)
    server, other = together(
        lambda: ward.start_nomad_server("127.0.0.10"), lambda: ward.start_consul("127.0.0.11", **listeners)
    )
    secured = {
        "CONSUL_HTTP_ADDR": "127.0.0.10:8501",
        "CONSUL_HTTP_SSL": "true",
        "CONSUL_CACERT": certificate,
        "CONSUL_CLIENT_CERT": certificate,
        "CONSUL_CLIENT_KEY": key,
        "CONSUL_TLS_SERVER_NAME": "consul.test",
    }
    for environment in (secured, {"CONSUL_HTTP_ADDR": f"unix://{path}"}):
        hosts.register_unknown(other, "ghost", 1)
        wait(lambda: consul_entries(ward, "ghost"))
        report = examine(ward, server, *FIX, **environment)
        assert ([outcome(each) for each in report.findings], report.code) == (["repaired"], 0)
        assert other.api.get("/v1/agent/services") == {}

    distrustful = examine(ward, server, **secured | {"CONSUL_CACERT": ""})
    assert distrustful.code == 1
    assert "CONSUL_CACERT" in distrustful.blind[0]


@pytest.mark.parametrize(("version", "acl"), [(OLD_NOMAD_VERSION, False)])
def test_a_template_that_cannot_see_a_listed_service(ward):
    """The fault's known trigger: the agent's environment points its templates at another address."""
    server = ward.start_nomad_server("127.0.0.10")
    ward.environment["NOMAD_ADDR"] = "https://127.0.0.1:1"
    ward.start_nomad_client(server, "127.0.0.11")
    start(ward, server, web_job("web"))
    for name in ("web", "absent"):
        template = {"DestPath": "local/peers", "EmbeddedTmpl": f'{{{{ nomadService "{name}" }}}}'}
        submit(server, job(f"wants-{name}", httpd(Templates=[template])))

    def waiting():
        states = [each["TaskStates"] or {} for each in server.api.get("/v1/allocations")]
        return sum("Missing: nomad.service" in str(each) for each in states) == 2

    wait(waiting)
    report = examine(ward, server, *FIX, "-save=seen.json")
    finding = report.one(Kind="stuck-template")
    assert (finding["ServiceName"], finding["JobID"], outcome(finding)) == (
        "web",
        "wants-web",
        "needs-person",
    )
    assert (
        examine(ward, server, "-from=seen.json").one(Kind="stuck-template")["Evidence"] == finding["Evidence"]
    )
