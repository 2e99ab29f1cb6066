from pathlib import Path

import pytest

from tests.harness.browser import Browser, running_chromium


def pytest_itemcollected(item):
    if Path(__file__).parent in item.path.parents:
        item.add_marker(pytest.mark.lengthy)


@pytest.fixture(scope="module")
def chromium():
    """Not for the session: Playwright's event loop would break the asyncio tests that follow."""
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def browser(chromium):
    """Fails the test on a console error, a page error, a policy violation or a request to another origin."""
    return Browser(chromium)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Closes the windows before any agent is ended, whatever the order of the fixtures."""
    browser = item.funcargs.get("browser")
    try:
        result = yield
    finally:
        complaints = browser.close() if browser else []
        print(*complaints, sep="\n")
    assert complaints == []
    return result
