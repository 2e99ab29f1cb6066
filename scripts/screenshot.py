"""Makes the README's screenshot, of a real cluster on loopback: python -m scripts.screenshot

It needs Chromium (`make programs`), and looks best with the font Inter installed.
"""

import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.harness import jobs
from tests.harness.browser import Browser, running_chromium
from tests.harness.muster import Cluster
from tests.harness.programs import ROOT
from tests.harness.waiting import eventually

PICTURE = ROOT / "docs" / "services.png"

HEALTHY = (
    ("shop", "storefront", 4, ["http", "public"]),
    ("shop", "checkout", 4, ["http", "v42"]),
    ("shop", "cart", 2, ["http"]),
    ("shop", "payments", 3, ["grpc", "pci"]),
    ("shop", "search", 2, ["http"]),
    ("platform", "traefik", 3, ["edge"]),
    ("platform", "postgres", 1, ["primary"]),
    ("platform", "redis", 2, ["cache"]),
    ("platform", "prometheus", 1, ["metrics"]),
)


def run(server, namespace, name, count, tags, task=None):
    group = jobs.group(task or jobs.web_task(), Count=count, Services=[jobs.service(name, Tags=tags)])
    server.run(jobs.job(group, name=name, Namespace=namespace))


def wait_for(server, **verdicts):
    def found():
        return {each["Name"]: each["Verdict"] for each in server.api.get("/v1/muster/services?namespace=*")}

    eventually(lambda: verdicts.items() <= found().items(), timeout=180, interval=0.2)


def sick_file(cluster, job, number=0):
    """While it exists, that instance fails its check."""
    allocation_id = sorted(task.allocation_id for task in cluster.tasks(job))[number]
    (folder,) = cluster.folder.glob(f"*/alloc*/{allocation_id}/web/local")
    return folder / "sick"


@contextmanager
def shop():
    """A server and three nodes, on which one check fails, one job finds no room and one is still starting."""
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
        server = cluster.start_server()
        for number in (1, 2, 3):
            cluster.start_node(server, f"worker-{number}")
        for namespace in ("shop", "platform"):
            server.api.post("/v1/namespace", {"Name": namespace})
        for each in HEALTHY:
            run(server, *each)
        wait_for(server, **{name: "healthy" for _, name, _, _ in HEALTHY})
        too_large = jobs.web_task(Resources={"CPU": 500, "MemoryMB": 32_000})
        run(server, "shop", "recommender", 2, ["ml"], too_large)
        run(server, "platform", "grafana", 1, ["http"], jobs.web_task(Env={"START_SECONDS": "3600"}))
        sick_file(cluster, "checkout").touch()
        wait_for(server, checkout="degraded", recommender="down", grafana="starting")
        yield cluster, server


def main():
    with shop() as (_, server), running_chromium() as chromium:
        page = Browser(chromium).open(server, size=(1280, 690))
        expect(page.get_by_role("columnheader", name="Namespace")).to_be_visible()
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
