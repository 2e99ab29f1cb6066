"""The screens of jobs, compared with Nomad's routes and with the processes that run."""

import json

from playwright.sync_api import expect

from tests.harness.browser import PHONE
from tests.harness.jobs import group, job, shell_task
from tests.harness.screens import columns, expect_status, fact, follow, order, press, region
from tests.harness.waiting import eventually

# A version's allocations start once the file of its release exists.
SHOP = """
variable "gates" {}
variable "release" {}

job "shop" {
  group "web" {
    count = 2
    update {
      canary           = 1
      max_parallel     = 2
      min_healthy_time = "10ms"
    }
    network {
      port "http" {}
    }
    service {
      name     = "shop"
      provider = "nomad"
      port     = "http"
    }
    task "gate" {
      driver = "raw_exec"
      lifecycle { hook = "prestart" }
      config {
        command = "/bin/sh"
        args    = ["-c", "until [ -e ${var.gates}/${var.release} ]; do sleep 0.05; done"]
      }
    }
    task "main" {
      driver = "raw_exec"
      env { RELEASE = var.release }
      config {
        command = "/bin/sleep"
        args    = ["999"]
      }
    }
  }
}
"""


def expect_shop(page, cluster, agent, *releases):
    """These run, and the page shows what the API does."""

    def agree():
        tasks = [each for _, each in cluster.processes() if each.get("NOMAD_TASK_NAME") == "main"]
        assert sorted(each["RELEASE"] for each in tasks) == sorted(releases)
        listed = agent.api.get("/v1/job/shop/allocations")
        assert sorted(columns(page, "Allocations", "ID", "Status", "Version")) == sorted(
            (each["ID"][:8], each["ClientStatus"].title(), str(each["JobVersion"])) for each in listed
        )
        ready = len(agent.api.get("/v1/service/shop"))
        assert columns(page, "Services of the job", "Ready") == [(f"{ready}/{ready}" if ready else "0",)]
        return ready == len(releases)

    eventually(agree, interval=0.1)


def test_a_job_is_run_updated_promoted_reverted_stopped_and_started(browser, cluster, agent, tmp_path):
    browser.allow_statuses(400, 404)
    (tmp_path / "one").touch()
    page = browser.open(agent, "/ui/jobs")
    plan, variables = region(page, "Plan"), page.get_by_role("textbox", name="Variables")

    follow(page, "Run a job")
    page.get_by_label("Open a file").set_input_files(
        {
            "name": "shop.hcl",
            "mimeType": "text/plain",
            "buffer": SHOP.replace("\n", "\r\n").encode("utf-8-sig"),
        }
    )
    expect(page.get_by_label("Text of the job file")).to_have_value(SHOP)
    press(page, "Plan")
    expect(plan.get_by_role("alert")).to_contain_text('"gates"')
    variables.fill(f'gates = "{tmp_path}"\nrelease = "one"')
    variables.press("Control+Enter")
    expect(plan).to_contain_text("2 to start")
    assert agent.api.get("/v1/jobs") == []
    press(page, "Run this plan")
    expect_status(page, "Running")
    expect_shop(page, cluster, agent, "one", "one")
    expect(fact(page, "Rollout")).to_have_text("Successful")

    follow(page, "Edit")
    expect(page.get_by_label("Text of the job file")).to_have_value(SHOP)
    variables.fill(variables.input_value().replace('"one"', '"two"'))
    press(page, "Plan")
    expect(plan).to_contain_text("1 canary")
    expect(plan).to_contain_text('Env[RELEASE]: "one" → "two"')
    press(page, "Run this plan")
    rollout = region(page, "Rollout of version 1")
    for label, text in {"Canaries": "1 of 1", "Placed": "1 of 2", "Healthy": "0 of 2"}.items():
        expect(fact(rollout, label)).to_have_text(text)

    def deadlines_agree():
        deadline = agent.api.get("/v1/job/shop/deployment")["TaskGroups"]["web"]["RequireProgressBy"]
        shown = fact(rollout, "Progress deadline").locator("time").get_attribute("datetime")
        return shown[:16] == deadline[:16]

    eventually(deadlines_agree)

    press(page, "Promote")
    press(page, "Promote canaries")
    expect(page.get_by_role("dialog")).to_contain_text('Task group "web" has 0/1 healthy allocations')
    page.keyboard.press("Escape")
    (tmp_path / "two").touch()
    expect(rollout).to_contain_text("Waiting for promotion")
    expect_shop(page, cluster, agent, "one", "one", "two")
    order(page, "Promote", "Promote canaries")
    expect_shop(page, cluster, agent, "two", "two")
    expect(fact(page, "Rollout")).to_have_text("Successful")

    follow(page, "Versions")
    expect(region(page, "Version 1")).to_contain_text('Env[RELEASE]: "one" → "two"')
    order(page, "Revert", "Revert job")
    expect(region(page, "Version 2")).to_contain_text('Env[RELEASE]: "two" → "one"')
    follow(page, "Overview")
    expect_shop(page, cluster, agent, "one", "two", "two")

    order(page, "Stop", "Stop job")
    expect_status(page, "Stopped")
    expect_shop(page, cluster, agent)
    order(page, "Start", "Start job")
    expect_shop(page, cluster, agent, "one", "one")
    follow(page, "Source")
    assert region(page, "Version 4").locator("pre").text_content() == SHOP


def test_a_plan_says_what_has_no_room_and_is_not_run_once_it_is_outdated(browser, agent):
    browser.allow_statuses(404, 409)
    task = shell_task("main", "sleep 999", Resources={"MemoryMB": 20_000, "MemoryMaxMB": 30_000})
    beyond_a_float = 2**62 + 1
    document = job(group(task, RestartPolicy={"Interval": beyond_a_float}), name="large")
    agent.run(document)
    page = browser.open(agent, "/ui/run?job=large")
    plan, text = region(page, "Plan"), page.get_by_label("Text of the job file")

    text.fill(text.input_value().replace('"Count": 1', '"Count": 2'))
    press(page, "Plan")
    expect(plan).to_contain_text("2 allocations of group “app” cannot be placed")
    expect(plan).to_contain_text("memory_max has no effect")
    agent.run(document | {"Priority": 60})
    press(page, "Run this plan")
    expect(plan.get_by_role("alert")).to_contain_text("has changed since this plan was made")
    assert agent.api.get("/v1/job/large")["TaskGroups"][0]["Count"] == 1

    press(page, "Plan")
    expect(plan).to_contain_text("The plan may undo that change")
    expect(plan).to_contain_text("Priority: 60 → 50")
    press(page, "Run this plan")
    expect_status(page, "Pending")
    expect(page.locator("main")).to_contain_text("Not enough free memory on 1 node (20000 MB wanted)")
    (stored,) = agent.api.get("/v1/job/large")["TaskGroups"]
    assert (stored["Count"], stored["RestartPolicy"]["Interval"]) == (2, beyond_a_float)

    # A long list comes a window at a time, and its address leads back to the same rows.
    names = [f"idle-{number:02}" for number in range(60)]
    for name in names:
        agent.run(job(group(shell_task("main", "true")), name=name, Type="batch", ParameterizedJob={}))
    with page.expect_response("**/v1/muster/jobs?*") as answer:
        page.goto("/ui/jobs")
    assert len(json.loads(answer.value.body())["Rows"]) == 50
    press(page, "Next")
    eventually(lambda: columns(page, "Jobs", "Job") == [(name,) for name in names[49:]])
    page.get_by_label("Filter jobs").press_sequentially("idle-0")
    expect(page).to_have_url(f"{agent.api.url}/ui/jobs?search=idle-0")
    page.reload()
    eventually(lambda: columns(page, "Jobs", "Job") == [(name,) for name in names[:10]])
    agent.api.delete("/v1/job/idle-00?purge=true")
    eventually(lambda: columns(page, "Jobs", "Job") == [(name,) for name in names[1:10]])


def submit(server, namespace, priority):
    """As `job run -namespace` does, with a file that names another. Returns the file."""
    document = job(group(shell_task("main", "true")), name="twin", Namespace="live", Priority=priority)
    source = json.dumps({"Job": document})
    body = {"Job": document, "Submission": {"Source": source, "Format": "json"}}
    server.api.post(f"/v1/jobs?namespace={namespace}", body)
    return source


def test_jobs_of_one_name_and_versions_of_one_number_are_kept_apart(browser, cluster):
    browser.allow_statuses(404)
    server = cluster.start_server()
    for namespace in ("live", "trial"):
        server.api.post("/v1/namespace", {"Name": namespace})
        first = submit(server, namespace, 10)
    page = browser.open(server, "/ui/jobs", size=PHONE)
    main, plan, scope = page.locator("main"), region(page, "Plan"), page.get_by_label("Namespace", exact=True)
    text, source = page.get_by_label("Text of the job file"), page.get_by_label("The source")

    def priority(namespace):
        return server.api.get(f"/v1/job/twin?namespace={namespace}")["Priority"]

    eventually(lambda: columns(page, "Jobs", "Job") == [("twin live",), ("twin trial",)])
    scope.select_option("live")
    press(page, "Search")
    page.get_by_role("option", name="job · trial").click()
    expect(page.get_by_label("Breadcrumb").get_by_role("link")).to_have_text(["Jobs", "trial"])
    expect(scope).to_have_value("trial")
    press(page, "Stop")
    expect(page.get_by_role("dialog")).to_contain_text("Stop twin in namespace trial?")
    press(page, "Stop job")
    expect_status(page, "Stopped")

    follow(page, "Edit")
    expect(text).to_have_value(first)
    text.fill(first.replace('"twin"', '"other"'))
    press(page, "Plan")
    expect(plan).to_contain_text("This text is of another job")
    text.fill(first.replace('"Priority": 10', '"Priority": 20'))
    press(page, "Plan")
    expect(plan).to_contain_text("The text names the namespace live, but an edit stays in trial")
    press(page, "Run this plan")
    expect(fact(page, "Priority")).to_have_text("20")
    assert (priority("live"), priority("trial")) == (10, 20)

    # The version before a stopped one need not be the one that was stopped.
    server.api.post("/v1/job/twin/revert?namespace=trial", {"JobID": "twin", "JobVersion": 1})
    expect_status(page, "Stopped")
    order(page, "Start", "Start job")
    follow(page, "Source")
    expect(region(page, "Version 4").locator("pre")).to_have_text(first)

    page.goto("/ui/jobs/twin?namespace=live&tab=source")
    expect(source).to_have_text(first)
    server.api.delete("/v1/job/twin?namespace=live&purge=true")
    expect(main).to_contain_text("Cannot find the job twin in namespace live")
    expect(source).to_have_text(submit(server, "live", 30))

    page.goto("/ui/?namespace=trial")
    follow(page, "Run a job")
    text.fill(json.dumps({"Job": job(group(shell_task("main", "true")))}))
    press(page, "Plan")
    expect(plan).to_contain_text("Creates the job web in namespace trial")
    browser.allow_statuses(503)
    server.api.put("/v1/operator/snapshot", server.api.request("GET", "/v1/operator/snapshot").body)
    press(page, "Run this plan")
    expect(page.get_by_text("Scheduling is held")).to_be_visible()  # No plan warns of that.
