"""Reads /v1/metrics with Prometheus's own parser."""

from prometheus_client.parser import text_string_to_metric_families

PATH = "/v1/metrics?format=prometheus"
FRESH = {"collection_interval": "1ms"}  # A telemetry block with which no test waits for the next collection.


class Scrape:
    def __init__(self, text):
        self.text = text
        # Given the types, it would add "_total" to Nomad's counters.
        lines = "\n".join(line for line in text.split("\n") if not line.startswith("#"))
        self.samples = [each for family in text_string_to_metric_families(lines) for each in family.samples]
        self.names = {each.name for each in self.samples}
        distinct = {(each.name, frozenset(each.labels.items())) for each in self.samples}
        assert len(distinct) == len(self.samples), "a series stands twice"

    def find(self, name, /, **labels):
        return [each for each in self.samples if each.name == name and labels.items() <= each.labels.items()]

    def value(self, name, /, **labels):
        (sample,) = self.find(name, **labels)
        return sample.value

    def by(self, label, name, /, **labels):
        """The values that are not 0."""
        return {each.labels[label]: each.value for each in self.find(name, **labels) if each.value}


def scrape(api):
    reply = api.request("GET", PATH)
    assert reply.status == 200, reply.text
    return Scrape(reply.text)
