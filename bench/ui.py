"""The web page's list of 2,000 services, in real Chromium."""

import itertools
import statistics
import threading
from contextlib import contextmanager

from playwright.sync_api import expect

from bench.fleet import job, large_cluster
from tests.harness.browser import Browser, running_chromium
from tests.harness.pages import element_count
from tests.harness.waiting import eventually

SERVICES, INSTANCES, NODES = 2_000, 3, 300
ROUNDS, FRAMES = 7, 600
CHANGES_A_SECOND = 20

# `painted` resolves in the first task after the next frame.
_PROBES = """
window.painted = () => new Promise((resolve) =>
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
window.firstRows = new Promise((resolve) => new MutationObserver((_, observer) => {
  if (!document.querySelector("a.name")) return;
  observer.disconnect();
  setTimeout(() => resolve(performance.now()));
}).observe(document, { childList: true, subtree: true }));
"""
_SCROLL = """async (frames) => {
  const [gaps, frame] = [[], () => new Promise(requestAnimationFrame)];
  scrollTo(0, 0);
  for (let last = await frame(); gaps.length < frames; ) {
    scrollBy(0, 100);
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""
_FILTER = """async (text) => {
  const box = document.querySelector("input[type=search]");
  const began = await painted();
  box.value = text;
  box.dispatchEvent(new Event("input"));
  return (await painted()) - began;
}"""


def declare(server):
    for number in range(SERVICES):
        service = {"Name": f"service-{number}", "Provider": "nomad", "Tags": ["http", f"team-{number % 40}"]}
        server.run(job(f"job-{number}", INSTANCES, Services=[service], Networks=[]))

    def listed():
        return sum(each["Listed"] for each in server.api.get("/v1/muster/services"))

    eventually(lambda: listed() == SERVICES * INSTANCES, timeout=600, interval=1)


@contextmanager
def churn(server):
    is_over = threading.Event()

    def scale():
        for turn in itertools.count():
            if is_over.wait(1 / CHANGES_A_SECOND):
                return
            order = {"Target": {"Group": "app"}, "Count": INSTANCES - 1 + turn // SERVICES % 2}
            server.api.post(f"/v1/job/job-{turn * 7 % SERVICES}/scale", order)

    scaler = threading.Thread(target=scale)
    scaler.start()
    try:
        yield
    finally:
        is_over.set()
        scaler.join()


def open_list(browser, server):
    """With an empty cache. Returns the page, and the milliseconds to its first rows."""
    page = browser.open(server, "/v1/regions")
    page.add_init_script(_PROBES)
    page.goto("/ui/")
    elapsed = page.evaluate("firstRows")
    expect(page.get_by_role("table")).to_have_attribute("aria-rowcount", str(SERVICES + 1))
    return page, elapsed


def row(name, times):
    figures = (statistics.median(times), sorted(times)[int(len(times) * 0.95)], max(times))
    return f"| {name} | {' | '.join(f'{each:,.0f} ms' for each in figures)} |"


def ui_table(folder):
    with large_cluster(folder, NODES) as (server, _), running_chromium() as chromium:
        declare(server)
        browser, loads, answers = Browser(chromium), [], []
        for _ in range(ROUNDS):
            assert browser.close() == []
            page, elapsed = open_list(browser, server)
            loads.append(elapsed)
        word = "service-1234"
        lengths = [*range(1, len(word) + 1), *reversed(range(len(word)))] * ROUNDS
        keys = [page.evaluate(_FILTER, word[:length]) for length in lengths]
        quiet = page.evaluate(_SCROLL, FRAMES)
        page.on("response", lambda answer: "/muster/services" in answer.url and answers.append(answer))
        with churn(server):
            busy = page.evaluate(_SCROLL, FRAMES)
        elements = element_count(page)
        assert answers and browser.close() == []
    return "\n".join(
        [
            f"| {SERVICES:,} services | Median | 95th percentile | Worst |",
            "|---|---|---|---|",
            row("Opening, to the first rows", loads),
            row("A key in the filter, to its frame", keys),
            row("From frame to frame, while scrolling", quiet),
            row("The same, while jobs change", busy),
            f"\n{elements:,} elements. {len(answers)} new lists came in {sum(busy) / 1000:.0f} s of changes.",
        ]
    )
