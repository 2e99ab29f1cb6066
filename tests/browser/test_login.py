"""Signing in and out, on a cluster with ACLs."""

from playwright.sync_api import expect

from tests.harness import jobs
from tests.harness.acl import new_token, start_closed
from tests.harness.pages import list_agrees

READ_SHOP = 'namespace "shop" { policy = "read" }'


def sign_in(page, secret):
    page.get_by_label("Token", exact=True).fill(secret)
    page.keyboard.press("Enter")


def test_the_page_shows_what_its_token_may_see_for_as_long_as_that_lasts(cluster, browser):
    agent = start_closed(cluster, client=None)
    agent.api.post("/v1/namespace", {"Name": "shop"})
    agent.run(jobs.web_job("payroll"))
    agent.run(jobs.web_job("cart") | {"Namespace": "shop"})
    browser.allow_statuses(403)
    page = browser.open(agent, "/ui/services/payroll")
    addresses, form = [], page.get_by_role("heading", name="Sign in to Muster")
    page.context.on("request", lambda request: addresses.append(request.url))

    for wrong, message in (("no-such-token", "does not know that token"), ("é €", "not a token")):
        sign_in(page, wrong)
        expect(page.get_by_role("main").get_by_role("alert")).to_contain_text(message)
    sign_in(page, f" {agent.token} ")
    expect(page.get_by_role("status", name="Verdict")).to_have_text("Down")

    other = page.context.new_page()
    other.goto("/ui/")
    list_agrees(other, agent.api, payroll="down", cart="down")
    other.get_by_label("Namespace").select_option("shop")
    expect(other.locator("a.name")).to_have_text(["cart"])
    other.get_by_role("button", name="Your token").click()
    other.get_by_role("button", name="Sign out").click()
    expect(form).to_be_visible()  # In the first tab too.
    assert agent.token not in str(page.context.storage_state())
    other.close()

    reader = new_token(agent.api, READ_SHOP)
    sign_in(page, reader["SecretID"])
    expect(page.get_by_text("Your token may not see this service")).to_be_visible()
    page.get_by_role("link", name="Muster").click()
    list_agrees(page, agent.api.with_token(reader["SecretID"]), cart="down")
    expect(page.get_by_text("Your token does not see every namespace")).to_be_visible()
    page.keyboard.press("/")
    expect(page.get_by_role("listbox").locator("bdi")).to_have_text(["cart", "cart"])

    agent.api.delete(f"/v1/acl/token/{reader['AccessorID']}")
    expect(page.get_by_text("Your token is no longer valid")).to_be_visible()
    assert "cart" not in page.locator("body").inner_text()

    # Not through the form, which on a slow machine would find it expired already.
    brief = new_token(agent.api, READ_SHOP, ExpirationTTL="2s")
    page.evaluate("(secret) => localStorage.setItem('muster.token', secret)", brief["SecretID"])
    page.reload()
    expect(page.get_by_text("Your token has expired")).to_be_visible()

    secrets = (agent.token, reader["SecretID"], brief["SecretID"])
    assert addresses and not [each for each in addresses if any(secret in each for secret in secrets)]
