"""What a render was made of, and what it lacks."""

import hashlib
from collections.abc import Collection, Iterator, Mapping

import msgspec

from muster.model.query import Answer, Member, Query, ServiceName
from muster.model.variable_query import OpenVariable, StillListableQuery, VariableFacts, VariableListQuery


def digest_of_answers(answers: Mapping[Query, Answer]) -> str:
    rows = [
        (str(query), [_comparable(item) for item in answer])
        for query, answer in answers.items()
        if not isinstance(query, StillListableQuery)
    ]
    return digest(msgspec.json.encode(rows, order="deterministic"))


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def listing_guards(answers: Mapping[Query, Answer]) -> Iterator[StillListableQuery]:
    """Without them, deleting a policy would shorten a list, and so restart the task."""
    for query, answer in answers.items():
        if isinstance(query, VariableListQuery) and answer:
            yield StillListableQuery(
                query, tuple(each.path for each in answer if isinstance(each, VariableFacts))
            )


def reasons_for(asked: Collection[Query], withheld: Mapping[Query, str]) -> dict[Query, str]:
    """Why the answers to these queries cannot be had, or not in full."""
    meant = (
        (each.of if isinstance(each, StillListableQuery) else each, why) for each, why in withheld.items()
    )
    return {query: reason for query, reason in meant if query in asked}


def named(missing: Collection[Query], reasons: Mapping[Query, str]) -> str:
    """Those with a reason come first, since an event's text is cut short."""
    explained = sorted(f"{query} ({reasons[query]})" for query in missing if query in reasons)
    return ", ".join([*explained, *sorted(str(query) for query in missing if query not in reasons)])


def _comparable(item: object) -> object:
    """Named fields, so that a release which adds one does not make every `nomadService` render again."""
    if isinstance(item, OpenVariable):
        return item.facts  # They change with the items, of which the digest then tells nothing.
    fields = ("id", "name", "node_id", "datacenter", "job_id", "allocation_id", "address", "port", "tags")
    return [getattr(item, name, None) for name in fields] if isinstance(item, Member | ServiceName) else item
