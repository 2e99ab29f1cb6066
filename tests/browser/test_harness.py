"""The guard that every other test here relies on does notice."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.harness.api import Api


class Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Security-Policy", "style-src 'none'")
        self.end_headers()


@pytest.fixture
def sites():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Blank) for _ in range(2)]
    for server in servers:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield [SimpleNamespace(api=Api(server.server_port), asked=server.asked) for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


def test_what_goes_wrong_in_a_page_is_noted(browser, sites):
    own, other = sites
    page = browser.open(own, "/")
    page.evaluate("url => fetch(url).catch(() => {})", other.api.url)
    with page.expect_console_message(lambda message: "404" in message.text):
        page.evaluate("fetch('/missing')")
    with page.expect_console_message(lambda message: "was violated" in message.text):
        page.evaluate("document.body.setAttribute('style', 'color: red')")
    with page.context.expect_event("weberror"):
        page.evaluate("setTimeout(() => { throw new Error('broken') })")

    complaints = "\n".join(browser.close())
    for words in (f"another origin: {other.api.url}", "status of 404", "policy style-src", "page error"):
        assert words in complaints
    assert other.asked == []
