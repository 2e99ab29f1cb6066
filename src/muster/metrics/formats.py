"""Writes rows as Prometheus's text, or as Nomad's JSON, a row at a time.

prometheus-client takes twenty times as long, cannot be interrupted, and renames a counter that lacks
"_total", as Nomad's do.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from datetime import UTC, datetime
from itertools import accumulate

import msgspec

from muster.host.timings import BOUNDS, Timings
from muster.metrics.series import Labels, Metric, Row
from muster.text.decoding import encodable
from muster.text.duration import SECOND

_UPPER_BOUNDS = (*(f"{bound / SECOND:g}" for bound in BOUNDS), "+Inf")


class Format(ABC):
    content_type: str

    @abstractmethod
    def add(self, row: Row) -> None: ...

    @abstractmethod
    def finish(self, time: int) -> bytes:
        """`time` is that of the collection."""


class PrometheusText(Format):
    content_type = "text/plain; version=0.0.4; charset=utf-8"

    def __init__(self) -> None:
        self._lines: dict[Metric, bytearray] = {}  # A metric's lines must stand together.
        self._names: dict[Metric, str] = {}

    def add(self, row: Row) -> None:
        pairs = [f'{name}="{_escaped(value)}"' for name, value in row.labels.items()]
        labels = _in_braces(pairs)
        for metric, value in row.values:
            name = self._names.get(metric) or self._begin(metric)
            if isinstance(value, Timings):
                text = _histogram_lines(name, pairs, value)
            else:
                text = f"{name}{labels} {value}\n"
            self._lines[metric] += text.encode(errors="replace")

    def finish(self, time: int) -> bytes:
        return b"".join(self._lines.values())

    def _begin(self, metric: Metric) -> str:
        name = self._names[metric] = metric.name.replace(".", "_")
        self._lines[metric] = bytearray(
            f"# HELP {name} {metric.meaning}\n# TYPE {name} {metric.kind}\n".encode()
        )
        return name


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _in_braces(pairs: list[str]) -> str:
    return "{" + ",".join(pairs) + "}" if pairs else ""


def _histogram_lines(name: str, pairs: list[str], timings: Timings) -> str:
    lines = []
    for bound, count in zip(_UPPER_BOUNDS, accumulate(timings.buckets), strict=True):
        bucket = _in_braces([*pairs, f'le="{bound}"'])
        lines.append(f"{name}_bucket{bucket} {count}\n")
    labels = _in_braces(pairs)
    return (
        "".join(lines) + f"{name}_sum{labels} {timings.sum / SECOND}\n{name}_count{labels} {timings.count}\n"
    )


class NomadJson(Format):
    content_type = "application/json"

    def __init__(self) -> None:
        self._lists: defaultdict[str, bytearray] = defaultdict(bytearray)

    def add(self, row: Row) -> None:
        labels = _encoded(row.labels)
        for metric, value in row.values:
            fields: dict[str, float]
            if isinstance(value, Timings):
                key, fields = "Samples", _sample(value)
            elif metric.kind == "counter":
                key, fields = "Counters", _aggregate(1, value, value, value, 0)
            else:
                key, fields = "Gauges", {"Value": value}
            items = self._lists[key]
            items += b"," if items else b""
            items += msgspec.json.encode({"Name": metric.name, **fields, "Labels": labels})

    def finish(self, time: int) -> bytes:
        stamp = f"{datetime.fromtimestamp(time // SECOND, UTC):%Y-%m-%d %H:%M:%S} +0000 UTC"
        parts: list[bytes | bytearray] = [b'{"Timestamp":"%b"' % stamp.encode()]
        for key in ("Gauges", "PrecisionGauges", "Points", "Counters", "Samples"):
            parts += (b',"%b":[' % key.encode(), self._lists[key], b"]")
        return b"".join([*parts, b"}"])


def _encoded(labels: Labels) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode({name: encodable(value) for name, value in labels.items()}))


def _sample(timings: Timings) -> dict[str, float]:
    count, total = timings.count, timings.sum
    variance = (count * timings.sum_of_squares - total**2) / (count * (count - 1)) if count > 1 else 0
    in_seconds = (each / SECOND for each in (total, timings.shortest, timings.longest, math.sqrt(variance)))
    return _aggregate(count, *in_seconds)


def _aggregate(count: int, total: float, least: float, most: float, deviation: float) -> dict[str, float]:
    """Since the start, and not over an interval, so there is no Rate."""
    mean = total / count if count else 0
    return {"Count": count, "Sum": total, "Min": least, "Max": most, "Mean": mean, "Stddev": deviation}
