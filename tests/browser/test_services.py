"""The services' screens follow a real cluster, and say what its API says."""

import os
import signal
from urllib.parse import quote

from playwright.sync_api import expect

from tests.harness import jobs
from tests.harness.browser import PHONE, WIDE
from tests.harness.catalog import local_file, settle
from tests.harness.pages import faint_text, list_agrees, rows, service_agrees, sideways_scroll
from tests.harness.screens import next_frame
from tests.harness.waiting import eventually

HOSTILE = "<img src=x onerror=alert(1)>\"'/?#%2F&amp;é"


def register(agent, name, status="passing", **fields):
    check = {"CheckID": name, "Name": name, "TTL": "1h", "Status": status}
    service = {"Name": name, "Address": "127.0.0.1", "Port": 9, "Check": check, **fields}
    agent.consul.put("/v1/agent/service/register", service)


def set_check(agent, name, status, output=""):
    agent.consul.put(f"/v1/agent/check/update/{quote(name, safe='')}", {"Status": status, "Output": output})


def test_a_check_fails_and_recovers_and_then_a_node_is_lost(cluster, browser):
    server = cluster.start_server(min_heartbeat_ttl="30m")
    nodes = [cluster.start_node(server, name) for name in ("one", "two")]
    overview = browser.open(server, "/")
    expect(overview.get_by_text("No services yet")).to_be_visible()

    server.run(jobs.web_job(Count=2, Constraints=[{"Operand": "distinct_hosts"}]))
    register(server, "archive")
    processes = settle(cluster, server, 2)
    list_agrees(overview, server.api, web="healthy", archive="healthy")
    assert [row["Service"] for row in rows(overview, "Services")] == ["archive", "web"]
    page = browser.open(nodes[0], "/ui/services/web")  # Every agent serves it.
    why = service_agrees(page, server.api, "web", "ready", "ready")

    (allocation_id,) = (each["AllocID"] for each in why["Instances"] if each["NodeName"] == "two")
    (sick := local_file(nodes[1], allocation_id, "sick")).touch()
    why = service_agrees(page, server.api, "web", "failing", "ready")
    reasons = page.get_by_role("region", name="Why")
    expect(reasons.locator("pre")).to_have_text("the database is on fire")
    expect(reasons).to_contain_text(why["NextStep"])
    expect(reasons.locator("code")).to_have_text(why["Command"])
    list_agrees(overview, server.api, web="degraded")
    assert [row["Service"] for row in rows(overview, "Services")] == ["web", "archive"]

    page.get_by_role("table", name="Instances").get_by_role("button").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Failing")
    sick.unlink()
    expect(page.get_by_role("dialog")).to_contain_text("Ready")
    page.keyboard.press("Escape")
    service_agrees(page, server.api, "web", "ready", "ready")
    expect(reasons).to_be_hidden()

    files = browser.open(server, f"/ui/allocations/{allocation_id}?tab=files").locator("main")
    expect(files.get_by_role("link", name="alloc", exact=True)).to_be_visible()
    browser.allow_statuses(503)
    nodes[1].kill()
    os.kill(next(each.pid for each in processes if each.allocation_id == allocation_id), signal.SIGKILL)
    service_agrees(page, server.api, "web", "suspect", "ready")
    expect(reasons).to_contain_text('node "two"')
    list_agrees(overview, server.api, web="degraded")
    expect(files).to_contain_text("This is not current. No path to node")


def test_hostile_text_stays_text_and_every_screen_is_legible_on_a_phone(agent, browser):
    output = f"</pre><script>alert(2)</script>{HOSTILE}" + "w" * 2000
    register(agent, HOSTILE, Tags=[HOSTILE, "javascript:alert(3)"])
    set_check(agent, HOSTILE, "critical", output)
    register(agent, "n" * 500)
    agent.run(jobs.web_job("slow", Tasks=[jobs.shell_task("wait", "sleep 1000")]))
    agent.api.post("/v1/namespace", {"Name": "a-namespace-with-a-long-name-" * 4})
    page = browser.open(agent)
    list_agrees(page, agent.api, slow="starting", **{HOSTILE: "down"})

    def is_legible():
        assert page.locator("main img, dialog img, body script").count() == 0
        for size, scheme in ((PHONE, "dark"), (WIDE, "light")):
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.emulate_media(color_scheme=scheme)
            assert (sideways_scroll(page), faint_text(page)) == (0, [])

    is_legible()
    page.get_by_role("link", name=HOSTILE).click()
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page).to_have_title(f"{HOSTILE} · Muster")
    service_agrees(page, agent.api, HOSTILE, "failing")
    assert page.locator("pre").text_content() == output
    assert page.locator(".tag").all_text_contents() == [HOSTILE, "javascript:alert(3)"]
    is_legible()
    page.get_by_role("button", name="127.0.0.1:9").click()
    is_legible()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("listbox")).to_contain_text(HOSTILE)
    is_legible()

    page.goto("/ui/services/slwo")
    page.get_by_role("link", name="slow").click()
    expect(page.get_by_role("status", name="Verdict")).to_have_text("Starting")
    page.goto("/ui/services/slow?namespace=*")
    expect(page).to_have_url("/ui/services/slow?namespace=default")
    for path in ("/ui/nowhere", "/ui/services/%ff"):
        page.goto(path)
        expect(page.get_by_text("There is no page at this address")).to_be_visible()


def test_it_works_by_keyboard_and_updates_leave_focus_and_selection_alone(agent, browser):
    for name in ("alpha", "beta", "gamma"):
        register(agent, name)
    agent.run(jobs.web_job())
    page = browser.open(agent)
    list_agrees(page, agent.api, web="healthy")
    focused = page.locator(":focus")

    for key in ("Tab", "Enter", *["Tab"] * 7, "ArrowDown", "ArrowDown"):  # Skip link, filters, rows.
        page.keyboard.press(key)
    expect(focused).to_have_text("gamma")
    assert focused.evaluate("(link) => getComputedStyle(link).outlineStyle") == "solid"
    page.evaluate("getSelection().selectAllChildren(document.activeElement)")
    for status, order in (("critical", "gamma alpha beta web"), ("passing", "alpha beta gamma web")):
        set_check(agent, "gamma", status)
        expect(page.locator("a.name")).to_have_text(order.split())
        assert (focused.inner_text(), page.evaluate("String(getSelection())")) == ("gamma", "gamma")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("gamma")
    page.go_back()

    page.get_by_role("searchbox").press_sequentially("a/ET")
    expect(page.get_by_text("No service matches")).to_be_visible()
    page.get_by_role("searchbox").fill("ET")
    page.reload()
    expect(page.locator("a.name")).to_have_text(["beta"])

    (allocation,) = agent.api.get("/v1/allocations")
    for key, text, kind, address in (
        ("/", "web", "job", "/ui/jobs/web?namespace=default"),
        ("Control+k", "agent", "node", f"/ui/nodes/{allocation['NodeID']}"),
        ("/", allocation["ID"][:7], "allocation", f"/ui/allocations/{allocation['ID']}?namespace=default"),
        ("/", "alp", "service", "/ui/services/alpha?namespace=default"),
    ):
        page.keyboard.press(key)
        page.keyboard.type(text)
        results = page.get_by_role("listbox").get_by_role("option")
        expect(results).to_have_count(2 if text == "web" else 1)
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_contain_text(kind)
        page.keyboard.press("Enter")
        expect(page).to_have_url(address)
        next_frame(page)
        expect(page.get_by_role("heading", level=1)).to_be_visible()

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.get_by_role("button", name="Change to light").press("Enter")
    page.get_by_role("button", name="Change to dark").press("Enter")
    page.reload()
    eventually(lambda: background() != light)
