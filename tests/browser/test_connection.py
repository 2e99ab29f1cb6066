"""The page says when it is not current, recovers by itself, and shares the browser's six connections."""

from playwright.sync_api import expect

from tests.harness import jobs
from tests.harness.pages import list_agrees
from tests.harness.waiting import eventually

SET_HIDDEN = """(value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_a_hung_agent_a_dead_one_and_a_node_without_servers(cluster, browser):
    server = cluster.start_server()
    node = cluster.start_node(server)
    server.run(jobs.web_job("first"))
    page, through_node = browser.open(server), browser.open(node)
    banner = page.get_by_role("alert")
    for each in (page, through_node):
        list_agrees(each, server.api, first="healthy")
    browser.allow_lost_connections()
    browser.allow_statuses(503)

    page.route("**/v1/muster/services*", lambda route: route.fulfill(status=503, body="too busy"))
    server.run(jobs.web_job("first", Count=2))
    expect(banner).to_contain_text("Answers are stale. Too busy.")
    page.unroute_all(behavior="wait")
    expect(banner).to_be_empty()

    with server.frozen():
        expect(banner).to_contain_text("Connection lost")
    expect(banner).to_be_empty()

    server.kill()
    expect(banner).to_contain_text("Connection lost")
    expect(through_node.get_by_role("alert")).to_contain_text("Answers are stale")
    for each in (page, through_node):
        expect(each.locator("a.name")).to_have_text(["first"])

    server.start()
    server.run(jobs.web_job("second"))
    for each in (page, through_node):
        list_agrees(each, server.api, first="healthy", second="healthy")
        expect(each.get_by_role("alert")).to_be_empty()


def test_more_tabs_than_connections_all_stay_live_and_only_one_holds_any(cluster, browser):
    server = cluster.start_server()
    first = browser.open(server, "/v1/regions")
    parked = set()
    first.context.on("request", lambda request: "index=" in request.url and parked.add(request))
    for ending in ("requestfinished", "requestfailed"):
        first.context.on(ending, lambda request: parked.discard(request))
    tabs = [first, *(first.context.new_page() for _ in range(6))]
    for tab in tabs:
        tab.goto("/ui/services/web")

    def holders():
        first.evaluate("0")  # Events are delivered only during a call.
        return [request.frame.page for request in parked]

    server.run(jobs.web_job())
    for tab in tabs:
        expect(tab.get_by_role("status", name="Verdict")).to_have_text("Down")
    first.keyboard.press("Shift")
    eventually(lambda: holders() == [first, first])
    first.get_by_role("link", name="Muster").click()
    eventually(lambda: holders() == [first] and all("/muster/services" in each.url for each in parked))

    for tab in tabs[:-1]:
        tab.evaluate(SET_HIDDEN, True)
    eventually(lambda: holders() == [tabs[-1], tabs[-1]])
    tabs[-1].evaluate(SET_HIDDEN, True)
    eventually(lambda: holders() == [])
    server.run(jobs.web_job("meanwhile"))
    first.evaluate(SET_HIDDEN, False)
    list_agrees(first, server.api, meanwhile="down")
