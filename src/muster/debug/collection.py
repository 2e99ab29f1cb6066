"""Collects the answers, and makes the archive's files of them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from muster import __version__
from muster.client.nomad import NomadClient
from muster.debug.lane import Found, Lane
from muster.debug.phrases import Phrases, own_phrases
from muster.debug.sieve import Json, Message
from muster.debug.wants import REPORT, Agents, Choice, of_state

MAX_STATE_BYTES = 128 * 2**20
MAX_AGENTS_BYTES = 64 * 2**20  # Of the servers, and again of the nodes.

_CONTENTS = {
    "agent/": "The agent that was asked: its versions and config, log, metrics and stacks",
    "servers/": "The same of each server",
    "nodes/": "The same of each node, and the servers' record of it",
    "cluster/": "Lists of servers, nodes, jobs, allocations, evaluations, deployments and services",
    "jobs/": "Each job's current version, by namespace",
    "services/": "Each service's explanation and history, by namespace",
}
_LEGEND = "A text that may hold a secret is given as its size. In a message, <...> stands for such words."


@dataclass
class Collection:
    started: float
    documents: dict[str, Json] = field(default_factory=dict)  # Sifted, by member.
    missing: dict[str, str] = field(default_factory=dict)  # Why, by member.
    partial: dict[str, str] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)

    def add(self, found: Found) -> None:
        member = found.want.member
        try:
            document = found.want.shape(found.document, self.names)
        except RecursionError:
            self.missing[member] = "the answer is nested too deeply"
            return
        if found.headers.get(NomadClient.filtered_header) == "true":
            self.partial[member] = "ACLs have hidden a part of it"
        elif reason := found.headers.get("x-muster-stale"):
            self.partial[member] = f"it may be out of date: {reason}"
        if found.want.shape is not REPORT:
            self.documents[member] = document
            return
        parts = document if isinstance(document, dict) else {}
        for part in ("Agent", "Log", "Metrics", "Stacks"):
            if part in parts:
                self.documents[f"{member}/{part.lower()}.json"] = parts[part]
            else:
                cause = found.document.get(f"{part}Error") if parts else None
                self.missing[f"{member}/{part.lower()}.json"] = str(cause or "the agent did not send it")

    def files(self) -> Iterator[tuple[str, bytes]]:
        phrases = Phrases(own_phrases(), self.names)
        encoder = msgspec.json.Encoder(enc_hook=lambda message: phrases.sift(message.text))
        index = {
            "Version": __version__,
            "Time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.started)),
            "Contents": _CONTENTS,
            "Legend": _LEGEND,
            "Missing": {member: Message(why) for member, why in sorted(self.missing.items())},
            "Partial": {member: Message(why) for member, why in sorted(self.partial.items())},
            "Files": sorted(self.documents),
        }
        for member, document in {"index.json": index, **dict(sorted(self.documents.items()))}.items():
            yield member, msgspec.json.format(encoder.encode(document), indent=1) + b"\n"


def collect(client: NomadClient, choice: Choice, seconds: float) -> Collection:
    """In three lanes, so that agents which hang cost no other part its time."""
    client = NomadClient(client.settings._replace(namespace="", connect_timeout_seconds=min(seconds / 2, 5)))
    collection, agents = Collection(time.time(), names={client.endpoint.name}), Agents(client, choice)
    lanes = (
        Lane(of_state(client), workers=4, seconds=seconds, max_bytes=MAX_STATE_BYTES),
        Lane(agents.of_servers(), workers=8, seconds=seconds, max_bytes=MAX_AGENTS_BYTES),
        Lane(agents.of_nodes(), workers=16, seconds=seconds, max_bytes=MAX_AGENTS_BYTES),
    )
    for answers, missing in [lane.finish() for lane in lanes]:
        collection.missing |= missing
        while answers:
            collection.add(answers.pop())
    collection.missing |= agents.left_out
    return collection
