"""However much there is, the document stays small. `make bench BENCH=ui` measures the speed."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.harness import jobs
from tests.harness.pages import element_count
from tests.harness.waiting import eventually

MOST_ELEMENTS = 1500


def declare(server, name, services):
    """With no node to run on, they are all down."""
    groups = [
        jobs.group(
            jobs.web_task(), name=f"g{start}", Services=list(map(jobs.service, services[start:][:100]))
        )
        for start in range(0, len(services), 100)
    ]
    server.run(jobs.job(*groups, name=name))


def test_2000_services_and_a_service_of_1200_instances(cluster, browser):
    server = cluster.start_server()
    declare(server, "many", [f"service-{number}" for number in range(2000)])
    page = browser.open(server)
    table = page.get_by_role("table", name="Services")
    expect(table).to_have_attribute("aria-rowcount", "2001")

    table.get_by_role("link", name="service-0", exact=True).focus()
    for share, name in ((1, "service-1999"), (0.5, "service-1005")):
        page.evaluate("(share) => scrollTo(0, share * document.body.scrollHeight)", share)
        expect(page.get_by_role("link", name=name)).to_be_in_viewport()
        assert element_count(page) < MOST_ELEMENTS
    scrolled = page.evaluate("scrollY")
    declare(server, "one-more", ["another"])
    expect(table).to_have_attribute("aria-rowcount", "2002")
    eventually(lambda: page.evaluate("scrollY") == scrolled)  # A stall brings a banner for a while.
    expect(page.locator(":focus")).to_have_text("service-0")
    page.get_by_role("searchbox").fill("service-199")
    expect(table).to_have_attribute("aria-rowcount", "12")

    def register(number):
        check = {"CheckID": f"c{number}", "Name": "up", "ServiceID": f"i{number}", "Output": f"No. {number}"}
        entry = {
            "Node": f"host-{number // 20}",
            "Address": "127.0.0.1",
            "Service": {"ID": f"i{number}", "Service": "fleet", "Port": 20000 + number},
            "Check": check | {"Status": "passing" if number % 10 else "critical"},
        }
        server.consul.put("/v1/catalog/register", entry)

    page.goto("about:blank")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(register, range(1200)))
    page.goto("/ui/services/fleet")
    expect(page.get_by_role("img", name="At its end: 1,080 ready, 120 failing")).to_be_visible()
    expect(page.get_by_text("The 1,000 most pressing, of 1,200")).to_be_visible()
    page.get_by_role("button", name="Show all 1,000").click()
    expect(page.get_by_role("table", name="Instances")).to_have_attribute("aria-rowcount", "1001")
    assert element_count(page) < MOST_ELEMENTS
