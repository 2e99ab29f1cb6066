"""The page as a whole: the verdict, what was and was not examined, and the causes."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element

from muster import __version__
from muster.doctor.diagnose.casebook import Diagnosis
from muster.doctor.diagnose.causes import Cause
from muster.doctor.diagnose.finding import Finding
from muster.doctor.diagnose.scope import Scope
from muster.doctor.page.document import Content, tag
from muster.doctor.page.findings import OUTCOME_TONES, cause_card, facts, still_takes_traffic, tally, tone_of
from muster.doctor.report import by_cause, summary_of
from muster.text.counting import counted


class Visit(NamedTuple):
    """The circumstances of a diagnosis."""

    time: datetime  # In UTC.
    sources: dict[str, str]  # Addresses and files, by what they are.
    scope: Scope
    remarks: list[str]
    note: str  # For the reader: what state the report is in, or what to do next.


def verdict_of(diagnosis: Diagnosis) -> tuple[str, str]:
    """In words, and its tone. It agrees with the exit code."""
    if diagnosis.exit_code == 2:
        is_partly_cured = any(each.is_cured for each in diagnosis.findings)
        return "Some drift remains" if is_partly_cured else "The catalog has drifted", "bad"
    if diagnosis.exit_code == 1:
        return "The doctor could not tell", "warn"
    return "All drift is repaired" if diagnosis.findings else "No drift", "good"


def content_of(diagnosis: Diagnosis, visit: Visit) -> Iterator[Content]:
    verdict, tone = verdict_of(diagnosis)
    time = tag("time", f"Written {visit.time:%Y-%m-%d %H:%M:%S} UTC")
    yield tag("header.masthead", tag("span.brand", tag("strong", "Muster"), " doctor"), time)
    yield tag(
        f"section.card.verdict.{tone}",
        tag("div", tag("h1", verdict), tag("p.summary", summary_of(diagnosis)), tag("p.muted", visit.note)),
        _figures(diagnosis),
    )
    yield tag("div.columns", _blind(diagnosis), _examined(visit))
    # What still needs a person comes first.
    groups = sorted(by_cause(diagnosis).items(), key=lambda group: all(each.is_cured for each in group[1]))
    causes = [(f"cause-{number}", *group) for number, group in enumerate(groups, 1)]
    if len(causes) > 1:
        yield _index(causes)
    yield from (cause_card(*each) for each in causes)
    yield tag("footer.muted.small", f"Written by muster doctor {__version__}.")


def _figures(diagnosis: Diagnosis) -> Element:
    findings = diagnosis.findings
    outcomes = Counter(each.outcome.result for each in findings if each.outcome)
    figures = [
        ("finding" if len(findings) == 1 else "findings", len(findings), tone_of(findings)),
        ("taking traffic", sum(map(still_takes_traffic, findings)), "bad"),
        ("blind spot" if len(diagnosis.blind) == 1 else "blind spots", len(diagnosis.blind), "warn"),
        *((result, outcomes[result], tone) for result, tone in OUTCOME_TONES.items() if result in outcomes),
    ]
    return tag(
        "dl.figures",
        *(
            tag(f"div.{tone if count else 'neutral'}", tag("dt", label), tag("dd", f"{count:,}"))
            for label, count, tone in figures
        ),
    )


def _blind(diagnosis: Diagnosis) -> Element | None:
    if not diagnosis.blind:
        return None
    return tag(
        "section.card.blind",
        tag("header", tag("h2", "What could not be examined")),
        tag("ul.card-body", *(tag("li.callout.warn", each) for each in diagnosis.blind)),
    )


def _examined(visit: Visit) -> Element:
    scope = visit.scope
    filters = {
        "Only regions": scope.regions,
        "Only datacenters": scope.datacenters,
        "Only namespaces": scope.namespaces,
        "Only jobs": scope.jobs,
        "Only services": scope.services,
        "Only nodes": scope.nodes,
    }
    named: dict[str, Content] = {label: tag("code", each) for label, each in visit.sources.items()}
    named |= {label: ", ".join(names) for label, names in filters.items()}
    named["Only the host"] = scope.local_host
    named["Left out"] = "Consul" if scope.consul == "off" else ""
    remarks = tag("ul", *(tag("li", each) for each in visit.remarks)) if visit.remarks else None
    return tag(
        "section.card.examined",
        tag("header", tag("h2", "What was examined")),
        tag("div.card-body", facts("dl.facts", named), remarks),
    )


def _index(causes: list[tuple[str, Cause, list[Finding]]]) -> Element:
    rows = (
        tag(
            "tr",
            tag("td", tag("a", cause.title, href=f"#{anchor}")),
            tag("td.number", f"{sum(map(still_takes_traffic, findings)):,}"),
            tag("td.number", tally(findings)),
        )
        for anchor, cause, findings in causes
    )
    heads = tag("tr", tag("th", "Cause"), tag("th.number", "Taking traffic"), tag("th.number", "Findings"))
    return tag(
        "nav.card",
        tag("header", tag("h2", counted(len(causes), "cause"))),
        tag("table", tag("thead", heads), tag("tbody", *rows)),
    )
