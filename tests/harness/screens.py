"""Reads and works the web page's screens as a user would: by roles and words."""

from playwright.sync_api import expect

from tests.harness import pages


def press(scope, name):
    _click(scope.get_by_role("button", name=name, exact=True))


def follow(scope, name):
    _click(scope.get_by_role("link", name=name, exact=True))


def _click(control):
    control.click()
    next_frame(control.page)


def next_frame(page):
    """Until then the last screen is still drawn, and the next step could find its links."""
    page.evaluate("new Promise(requestAnimationFrame)")


def order(page, name, confirmation):
    """Presses a button, and confirms in the dialog that it opens."""
    press(page, name)
    press(page.get_by_role("dialog"), confirmation)
    expect(page.get_by_role("dialog")).to_have_count(0)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def columns(page, table, *titles):
    """The text of these columns."""
    return [tuple(row[title] for title in titles) for row in pages.rows(page, table)]


def fact(scope, label):
    return scope.locator(f"dt:text-is('{label}') + dd")


def expect_status(page, word):
    expect(page.locator("h1 + .badge")).to_have_text(word)
