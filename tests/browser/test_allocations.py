"""The screens of an allocation: its logs, its files, and text that tries to be more than text."""

import os
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.harness.acl import new_token, start_closed
from tests.harness.browser import PHONE
from tests.harness.jobs import group, job, service, shell_task, web_task
from tests.harness.pages import faint_text, sideways_scroll
from tests.harness.screens import columns, expect_status, fact, follow, order, press, region
from tests.harness.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def running_allocation(agent, name):
    def running():
        listed = agent.api.get(f"/v1/job/{quote(name, safe='')}/allocations")
        return [each["ID"] for each in listed if each["ClientStatus"] == "running"]

    return eventually(running)[0]


def downloaded(page):
    with page.expect_download() as download:
        press(page, "Download")
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


def test_a_log_is_followed_through_an_outage_a_pause_and_a_flood(browser, agent, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    rotation = {"MaxFiles": 2, "MaxFileSizeMB": 1}
    task = shell_task("main", f"echo oh no >&2; exec cat 0<>{pipe}", LogConfig=rotation)
    agent.run(job(group(task), name="talker"))
    allocation = running_allocation(agent, "talker")
    page = browser.open(agent, f"/ui/allocations/{allocation}?tab=logs")
    log, main = page.get_by_role("log"), page.locator("main")

    def whole():
        return agent.api.request(
            "GET", f"/v1/client/fs/logs/{allocation}?task=main&type=stdout&plain=true"
        ).body

    def shown():
        return "".join(log.locator(".log-lines").all_text_contents())

    def write(data, expected):
        pipe.write_bytes(data)
        eventually(lambda: shown() == expected)
        return expected

    expect(log).to_have_text("Nothing has been written to stdout.")
    write(b"price: \xe2\x82", "price: ")
    write(b"\xac \x1b[3", "price: € ␛[3")
    text = write(f"1mred\x1b]0;title\x07\x08\u202e{MARKUP}\r\n".encode(), f"price: € red␈\\u202e{MARKUP}\n")

    # Another tab takes over the open connections, and this one asks from time to time.
    with page.expect_request("**/fs/logs/*follow=false*"):
        page.context.new_page().goto("/ui/nodes")
    text = write(b"polled\n", f"{text}polled\n")
    with page.expect_request("**/fs/logs/*follow=true*"):
        log.click()

    browser.allow_lost_connections()
    browser.allow_statuses(400, 404, 503)  # Until the agent has found its task again.
    agent.kill()
    expect(main).to_contain_text("Reconnecting")
    missed = "written meanwhile é\n" * 1000  # More than the short tail that is tried first.
    pipe.write_bytes(missed.encode())
    agent.start()
    text = write(b"after\n", f"{text}{missed}after\n")
    assert downloaded(page) == ("main.stdout.log", whole())

    page.get_by_label("Follow").uncheck()
    expect(main).to_contain_text("Paused")
    flood = [f"{number:06} {'é' * 40}\n" for number in range(30_000)]
    pipe.write_bytes("".join(flood).encode())  # The first file is rotated away.
    eventually(lambda: whole().endswith(flood[-1].encode()))
    assert shown() == text
    page.get_by_label("Follow").check()
    eventually(lambda: shown().endswith(flood[-1]))
    before, note, after = shown().partition("Some output is not shown here")
    assert (before, bool(note)) == (text, True)
    kept = after.splitlines(keepends=True)[1:]
    assert kept == flood[-len(kept) :]

    for end in (2000, 4000, 6000):  # Each is little enough to leave no gap, if a stall ends the stream.
        pipe.write_bytes("".join(flood[end - 2000 : end]).encode())
        eventually(lambda end=end: shown().endswith(flood[end - 1]))
    kept = shown().splitlines(keepends=True)
    assert 4900 < len(kept) <= 5000
    assert kept == flood[6000 - len(kept) : 6000]
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2

    press(page, "stderr")
    expect(log).to_have_text("oh no")
    order(page, "Stop", "Stop allocation")
    expect(main).to_contain_text("The task has ended")
    expect(log).to_have_text("oh no")
    assert agent.api.get(f"/v1/allocation/{allocation}")["DesiredStatus"] == "stop"


def test_names_and_files_stay_text_on_a_phone(browser, cluster, agent):
    browser.allow_statuses(403)
    name, check = "<b>a/../b?c#d%2F</b>" + "w" * 60, {"Name": MARKUP}
    served = service(Tags=[MARKUP])
    served["Checks"][0] |= check
    agent.run(job(group(web_task(Env={"NOTE": MARKUP}), name=MARKUP, Services=[served]), name=name))
    allocation = running_allocation(agent, name)
    (local,) = agent.data.glob(f"**/{allocation}/web/local")
    document = f"<!doctype html><script>alert(2)</script>{MARKUP}"
    (local / f"{MARKUP}&#%.html").write_text(document)
    (local / "large").write_text("a" + "é\n" * 200_000 + "the end")
    (local / "program").write_bytes(bytes(range(256)))
    page = browser.open(agent, "/ui/jobs", size=PHONE)
    main = page.locator("main")

    def expect_text(*texts):
        for text in texts:
            expect(main).to_contain_text(text)
        assert main.locator("img, script, b").count() == 0
        assert (sideways_scroll(page), faint_text(page)) == (0, [])

    page.get_by_role("link", name=name).press("Enter")
    expect(page.locator("h1")).to_have_text(name)
    eventually(lambda: agent.api.get("/v1/service/web"))  # One that was never ready is only starting.
    (local / "sick").touch()
    expect_text(f"{MARKUP}[0] Failing")
    page.get_by_role("link", name=f"{MARKUP}[0]").press("Enter")
    (process,) = cluster.tasks()
    (port,) = agent.api.get(f"/v1/allocation/{allocation}")["AllocatedResources"]["Shared"]["Ports"]
    expect(fact(region(page, "Addresses"), "http")).to_have_text(f"127.0.0.1:{port['Value']}")
    expect(region(page, "Services and checks").locator("pre")).to_have_text("the database is on fire")
    expect_text(f"Failing{MARKUP}HTTP 500", "MiB of 20 MiB")

    order(page, "Restart", "Restart tasks")
    eventually(lambda: columns(page, "Tasks", "State", "Restarts") == [("Running", "1")])
    assert [each.pid for each in cluster.tasks()] not in ([], [process.pid])
    events = agent.api.get(f"/v1/allocation/{allocation}")["TaskStates"]["web"]["Events"]
    expect(region(page, "Events").locator("strong")).to_have_text([each["Type"] for each in events[::-1]])

    for step in ("Files", "web", "secrets"):
        follow(page, step)
    expect_text("Reading secret file prohibited")
    page.go_back()
    follow(page, "local")
    names = sorted(each.name for each in local.iterdir())
    eventually(lambda: columns(page, "Files", "Name") == [(each,) for each in names])
    follow(page, f"{MARKUP}&#%.html")
    expect_text(document)
    assert downloaded(page)[1] == document.encode()
    direct = page.context.new_page()  # In the origin that keeps the token.
    direct.goto(f"/v1/client/fs/cat/{allocation}?path=web/local/{quote(MARKUP + '&#%.html')}")
    assert direct.locator("body").text_content() == document
    direct.close()
    for step in ("local", "program"):
        follow(page, step)
    expect_text("This is not a text file")
    assert downloaded(page) == ("program", bytes(range(256)))
    for step in ("local", "large"):
        follow(page, step)
    expect_text("Only the first 256 KiB are shown")
    assert main.locator("pre").text_content().encode() == (local / "large").read_bytes()[: 256 * 1024]
    press(page, "End")
    expect(main.locator("pre")).to_contain_text("the end")
    assert "\ufffd" not in main.locator("pre").text_content()


def test_a_token_that_lacks_a_capability_is_told_which(browser, cluster):
    browser.allow_statuses(403, 404)
    agent = start_closed(cluster)
    agent.run(job(group(shell_task("main", "sleep 999")), name="guarded"))
    allocation = running_allocation(agent, "guarded")
    reader = new_token(agent.api, 'namespace "default" { policy = "read" }')
    page = browser.open(agent, "/ui/jobs/guarded")
    main, dialog = page.locator("main"), page.get_by_role("dialog")
    main.get_by_label("Token").fill(reader["SecretID"])
    page.keyboard.press("Enter")

    press(page, "Stop")
    press(page, "Stop job")
    expect(dialog).to_contain_text("this needs namespace:deregister-job")
    held = []
    page.route("**/v1/job/guarded?namespace=default", lambda route: held.append(route))
    press(page, "Stop job")
    press(dialog, "Close")  # The order is on its way, and its refusal must not be lost.
    eventually(lambda: page.title() and held)[0].continue_()  # Events are delivered only during a call.
    refusal = page.get_by_text("Stop job failed: Permission denied")
    expect(refusal).to_be_visible()
    page.get_by_role("button", name="Your token").click()
    press(page, "Sign out")
    expect(refusal).to_be_hidden()
    main.get_by_label("Token").fill(reader["SecretID"])
    page.keyboard.press("Enter")
    follow(page, "Edit")
    press(page, "Plan")
    expect(main).to_contain_text("this needs namespace:plan-job")
    page.goto(f"/ui/allocations/{allocation}")
    expect_status(page, "Running")
    press(page, "Restart")
    press(page, "Restart tasks")
    expect(page.get_by_text("this needs namespace:alloc-lifecycle")).to_be_visible()
    page.keyboard.press("Escape")
    for link, needed in (
        ("Logs", "namespace:read-logs"),
        ("Files", "namespace:read-fs"),
        ("Nodes", "node:read"),
    ):
        follow(page, link)
        expect(main).to_contain_text(f"this needs {needed}")
    assert not agent.api.get("/v1/job/guarded")["Stop"]
