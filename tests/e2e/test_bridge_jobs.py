"""Jobs in bridge networks, on a real agent and a real engine."""

import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import dnslib
import pytest

from tests.harness import jobs
from tests.harness.acl import new_token, use_token
from tests.harness.bridges import add_neighbour, bridged, fetch, require_cni, serving_task
from tests.harness.catalog import allocation, listed, local_file, only_allocation
from tests.harness.docker import IMAGE, Engine, container_task
from tests.harness.leftovers import Inventory, on_a_machine_of_its_own
from tests.harness.muster import Cluster
from tests.harness.waiting import eventually

HOST, NEIGHBOUR = "10.98.0.1", "10.98.0.2"
SHOP = """
variable "text" {}

job "shop" {
  update {
    min_healthy_time = "10ms"
  }

  group "api" {
    network {
      mode     = "bridge"
      hostname = "api"
      port "http" { to = 8080 }
    }
    service {
      name     = "api"
      provider = "nomad"
      port     = "http"
      check {
        type     = "http"
        path     = "/"
        interval = "1s"
        timeout  = "10s"
      }
    }
    task "serve" {
      driver      = "docker"
      kill_signal = "SIGKILL"
      config {
        image   = "IMAGE"
        command = "sh"
        args    = ["-c", "echo -n ${var.text} $(hostname -i) >/local/index.html; httpd -f -p 8080 -h /local"]
      }
    }
  }

  group "front" {
    network {
      mode = "bridge"
    }
    task "ask" {
      driver      = "docker"
      kill_signal = "SIGKILL"
      config {
        image   = "IMAGE"
        command = "sh"
        args    = ["-c", "while :; do wget -qO /local/answer $(cat /local/url); sleep 0.3; done"]
      }
      template {
        destination = "local/url"
        change_mode = "noop"
        data        = "{{ range nomadService \\"api\\" }}http://{{ .Address }}:{{ .Port }}/{{ end }}"
      }
    }
  }
}
""".replace("IMAGE", IMAGE)


@contextmanager
def site(folder, host, client=None, **settings):
    """An agent whose node has an address that tasks can reach, its engine, and the machine next to it."""
    require_cni()
    with (
        closing(add_neighbour(host, HOST, NEIGHBOUR)) as neighbour,
        closing(Engine()) as engine,
        closing(Cluster(folder)) as cluster,
    ):
        client = {"network_interface": "cable", **(client or {})}
        agent = engine.equip(cluster.add("agent", server={}, client=client, **settings)).start()
        try:
            yield agent, engine, Inventory(cluster, agent, engine), neighbour
        finally:
            print(log := agent.log.read_text())
    assert "Traceback" not in log


def address_of(agent, instance):
    return allocation(agent, instance["AllocID"])["NetworkStatus"]["Address"]


@pytest.mark.lengthy
def test_a_job_finds_its_bridged_group_through_an_update_a_killed_agent_and_a_purge(tmp_path):
    def story(host):
        with site(tmp_path, host) as (agent, engine, inventory, _):

            def release(text):
                done = agent.cli("job", "run", "-detach", "-var", f"text={text}", "-", input=SHOP)
                assert done.returncode == 0, done.stdout + done.stderr
                return eventually(lambda: is_heard(text), timeout=120, interval=0.1)

            def is_heard(text):
                (instance,) = listed(agent, "api")
                allocations = agent.api.get("/v1/job/shop/allocations")
                inventory.allocation_ids.update(each["ID"] for each in allocations)
                (front,) = (each["ID"] for each in allocations if each["TaskGroup"] == "front")
                answer = local_file(agent, front, "answer", "ask")
                assert answer.read_text() == fetch(instance) == f"{text} {address_of(agent, instance)}"
                assert len(engine.containers()) == 4  # Each task, and what holds its network.
                return instance, answer

            first, _ = release("one")
            second, answer = release("two")
            assert second["AllocID"] != first["AllocID"]
            containers, page = engine.cli("ps", "--quiet"), fetch(second)

            agent.kill()
            answer.unlink()
            eventually(lambda: answer.read_text() == page)
            agent.start()
            assert eventually(lambda: is_heard("two"))[0]["AllocID"] == second["AllocID"]
            assert engine.cli("ps", "--quiet") == containers

            assert agent.cli("job", "stop", "-purge", "-detach", "shop").returncode == 0
            inventory.wait_until_nothing_is_added()
            assert listed(agent, "api", "?all=true") == []

    on_a_machine_of_its_own(story)


@pytest.mark.slow
def test_a_group_stays_together_when_its_anchor_or_the_engine_dies_and_goes_after_a_wipe(tmp_path):
    def story(host):
        with site(tmp_path, host) as (agent, engine, inventory, _):
            drivers = {"docker": 8000, "raw_exec": 8001}
            tasks = [serving_task(each, each, each, text=each) for each in drivers]
            services = [jobs.service(PortLabel=each, Checks=[]) for each in drivers]
            agent.run(jobs.job(jobs.group(*tasks, Networks=bridged(**drivers), Services=services)))
            allocation_id = only_allocation(agent)["ID"]
            inventory.allocation_ids.add(allocation_id)

            def anchor_once_served(former=None):
                def served():
                    anchor = engine.inspect(f"nomad_init_{allocation_id}")
                    assert engine.inspect(f"docker-{allocation_id}")["HostConfig"]["NetworkMode"].endswith(
                        anchor["Id"]
                    )
                    assert not former or anchor["Id"] != former["Id"]
                    return sorted(map(fetch, listed(agent))) == sorted(drivers) and anchor

                return eventually(served, timeout=120, interval=0.2)

            anchor = anchor_once_served()
            address = address_of(agent, {"AllocID": allocation_id})
            os.kill(anchor["State"]["Pid"], signal.SIGKILL)
            eventually(lambda: len(engine.containers()) == 1)
            assert sorted(map(fetch, listed(agent))) == sorted(drivers)
            engine.cli("kill", f"docker-{allocation_id}")
            anchor = anchor_once_served(anchor)

            engine.stop()
            engine.start()
            anchor_once_served(anchor)
            assert address_of(agent, {"AllocID": allocation_id}) == address

            agent.kill()
            shutil.rmtree(agent.data)
            agent.start()
            inventory.wait_until_nothing_is_added()

    on_a_machine_of_its_own(story)


def answer_all_names(server):
    with suppress(OSError):
        while (asked := server.recvfrom(512))[0]:
            reply = dnslib.DNSRecord.parse(asked[0]).reply()
            reply.add_answer(dnslib.RR(reply.q.qname, rdata=dnslib.A("10.98.0.77")))
            server.sendto(reply.pack(), asked[1])


@contextmanager
def resolver_on(neighbour, folder):
    """The host's resolver is on the neighbour, and gives every name the same address."""
    (file := folder / "resolv.conf").write_text(f"nameserver {NEIGHBOUR}\n")
    subprocess.run(["mount", "--bind", file, "/etc/resolv.conf"], check=True)
    with neighbour.entered():
        server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with server:
        server.bind((NEIGHBOUR, 53))
        threading.Thread(target=answer_all_names, args=(server,), daemon=True).start()
        yield
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)


@pytest.mark.lengthy
def test_tasks_resolve_what_the_dns_token_may_read_and_other_names_and_nobody_else_can_ask(tmp_path):
    def story(host):
        with site(tmp_path, host, {"task_dns": True}, acl={"enabled": True}) as (agent, engine, _, neighbour):
            eventually(lambda: agent.api.get("/v1/agent/health"))
            use_token(agent, agent.api.post("/v1/acl/bootstrap")["SecretID"])
            for name in ("open", "secret"):
                agent.consul.put("/v1/agent/service/register", {"Name": name, "Address": "10.1.2.3"})
            rules = 'service "open" { policy = "read" }\nnode_prefix "" { policy = "read" }'
            agent.config["acl"]["tokens"] = {"dns": new_token(agent.api, rules)["SecretID"]}
            agent.stop()
            with resolver_on(neighbour, tmp_path):
                agent.start()
                networks = {
                    "bridged": {"Mode": "bridge"},
                    "plain": {"DNS": {"Servers": ["${attr.driver.docker.bridge_ip}"]}},
                }
                groups = [
                    jobs.group(container_task(name), name=name, Networks=[each])
                    for name, each in networks.items()
                ]
                agent.run(jobs.job(*groups))
                eventually(lambda: len(engine.containers()) == 3)
                in_bridge, _, in_dockers = engine.containers()

                for each in (in_bridge, in_dockers):
                    expect(engine, each, "open.service.consul", "10.1.2.3")
                    expect(engine, each, "secret.service.consul", "NXDOMAIN")
                    expect(engine, each, "elsewhere.test", "10.98.0.77")
                with neighbour.entered():
                    for address in (HOST, "172.26.80.1", "172.17.0.1"):
                        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                            with socket.socket(type=kind) as client, pytest.raises(ConnectionRefusedError):
                                ask(client, address)
                agent.kill()
                expect(engine, in_bridge, "elsewhere.test", "10.98.0.77")

    def expect(engine, container, name, answer):
        command = f"nslookup -type=a {name} || true"
        eventually(lambda: answer in engine.cli("exec", container, "sh", "-c", command))

    def ask(client, address):
        client.settimeout(60)
        client.connect((address, 53))
        client.send(dnslib.DNSRecord.question("open.service.consul").pack())
        client.recv(512)

    on_a_machine_of_its_own(story)
