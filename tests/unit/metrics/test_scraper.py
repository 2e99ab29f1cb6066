import asyncio

from muster.host.runtime import SystemRuntime
from muster.metrics.formats import PrometheusText
from muster.metrics.scraper import MAX_WAITING, Scraper
from muster.metrics.settings import TelemetrySettings
from tests.harness.jobs import MILLISECOND, SECOND


class SlowRuntime(SystemRuntime):
    """Whatever is done between two looks at the clock has taken 3 ms."""

    looks = 0

    def steady(self):
        self.looks += 1
        return self.looks * 3 * MILLISECOND


def scraper_with(expiries, runtime):
    settings = TelemetrySettings(collection_interval=3600 * SECOND)
    return Scraper(settings, "agent", None, None, runtime, expiries, overview=None)


def test_scrapes_share_one_collection_and_only_so_many_wait():
    collections = []

    async def crowd():
        scraper = scraper_with(lambda: collections.append(1) or {}, SystemRuntime())
        leaving = asyncio.create_task(scraper.scrape(PrometheusText, bool))
        await asyncio.sleep(0)
        leaving.cancel()
        scrapes = (scraper.scrape(PrometheusText, bool) for _ in range(MAX_WAITING))
        return await asyncio.gather(*scrapes, return_exceptions=True)

    *answers, refusal = asyncio.run(crowd())
    assert (len(collections), len({id(each.body) for each in answers}), refusal.status) == (1, 1, 429)


def test_the_loop_turns_while_many_rows_are_collected_and_written():
    async def longest_hold():
        runtime, longest = SlowRuntime(), 0
        scraper = scraper_with(lambda: dict.fromkeys(map(str, range(40)), 0), runtime)
        scrape = asyncio.create_task(scraper.scrape(PrometheusText, bool))
        while not scrape.done():
            before = runtime.looks
            await asyncio.sleep(0)
            longest = max(longest, runtime.looks - before)
        assert scrape.result().body.count(b"certificate=") == 40 < runtime.looks
        return longest

    assert asyncio.run(longest_hold()) < 10
