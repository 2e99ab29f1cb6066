"""Reads and works the web page's screens as a user would: by roles and words."""

from playwright.sync_api import expect

_ROWS = """(tables) => tables.flatMap((table) => {
  const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  return [...table.tBodies[0].rows].map((row) =>
    Object.fromEntries([...row.cells].map((cell, index) => [titles[index], cell.textContent])));
})"""


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def order(page, name, confirmation):
    """Presses a button, and confirms in the dialog that it opens."""
    press(page, name)
    press(page.get_by_role("dialog"), confirmation)
    expect(page.get_by_role("dialog")).to_have_count(0)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def rows(page, table, *columns):
    """The text of these columns."""
    found = page.get_by_role("table", name=table, exact=True).evaluate_all(_ROWS)
    return [tuple(row[column] for column in columns) for row in found]


def fact(scope, label):
    return scope.locator(f"dt:text-is('{label}') + dd")


def expect_status(page, word):
    expect(page.locator("h1 + .badge")).to_have_text(word)
