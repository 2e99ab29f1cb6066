"""The screens of nodes, through a drain."""

from playwright.sync_api import expect

from tests.harness.jobs import MILLISECOND, SECOND, group, job, shell_task
from tests.harness.screens import columns, expect_status, fact, follow, order, press, region
from tests.harness.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_node_is_drained(browser, cluster):
    agent = cluster.start_agent(meta={"rack": MARKUP})
    (node_id,) = (each["ID"] for each in agent.api.get("/v1/nodes"))
    sleeper = shell_task("main", "exec sleep 999", Resources={"CPU": 1000, "MemoryMB": 2000})
    agent.run(job(group(sleeper, Migrate={"MinHealthyTime": MILLISECOND}), name="service"))
    agent.run(job(group(sleeper), name="batch", Type="batch"))  # It stays until the deadline.
    agent.run(job(group(shell_task("main", "exec sleep 999")), name="system", Type="system"))
    eventually(lambda: len(cluster.tasks()) == 3)
    cluster.start_node(agent, "spare")
    page = browser.open(agent, "/ui/nodes")
    main, dialog, drain = page.locator("main"), page.get_by_role("dialog"), region(page, "Drain")

    def node():
        return agent.api.get(f"/v1/node/{node_id}")

    def expect_nodes(*expected):
        eventually(
            lambda: columns(page, "Nodes", "Node", "Status", "CPU", "Memory", "Allocations") == [*expected]
        )

    expect_nodes(("agent", "Ready", "20%", "40%", "3"), ("spare", "Ready", "0%", "0%", "1"))
    follow(page, "agent")
    expect(region(page, "CPU")).to_contain_text("2,020 MHz of 10,000 MHz allocated")
    expect(region(page, "Memory")).to_contain_text("The machine uses")
    order(page, "Make ineligible", "Make ineligible")
    expect_status(page, "Ineligible")
    assert node()["SchedulingEligibility"] == "ineligible"

    press(page, "Drain")
    dialog.get_by_role("textbox", name="Deadline").fill("soon")
    press(page, "Drain node")
    expect(dialog).to_contain_text("Write the deadline as a length of time")
    dialog.get_by_label("Keep system jobs running").check()
    dialog.get_by_role("textbox", name="Deadline").fill("1h 30m")
    page.keyboard.press("Enter")
    expect(fact(drain, "Gone")).to_have_text("1 of 2")
    assert node()["DrainStrategy"].items() >= {"Deadline": 5400 * SECOND, "IgnoreSystemJobs": True}.items()
    expected = [("batch", "Running"), ("system", "Running"), ("service", "Complete")]
    eventually(lambda: columns(page, "Allocations", "Job", "Status") == expected)

    order(page, "Cancel drain", "End drain")
    expect_status(page, "Ready")
    assert (node()["Drain"], node()["SchedulingEligibility"]) == (False, "eligible")

    press(page, "Drain")
    dialog.get_by_label("Stop everything at once").check()
    press(page, "Drain node")
    expect(fact(page, "Last drain")).to_contain_text("Complete")
    follow(page, "Events")
    expect(main.locator("ol strong")).to_have_text([each["Message"] for each in node()["Events"][::-1]])
    follow(page, "Drivers")
    expect(main.get_by_role("row", name="raw_exec")).to_contain_text("Healthy")
    follow(page, "Attributes")
    page.get_by_label("Filter attributes").fill("onerror")
    expect(main.get_by_role("row")).to_have_text([f"rack{MARKUP}"])
    page.goto("/ui/nodes")
    expect_nodes(("agent", "Ineligible", "0%", "0%", "0"), ("spare", "Ready", "20%", "40%", "3"))
