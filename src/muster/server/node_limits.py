"""How much one node may put into the store, or keep in the leader's memory. No true node comes near."""

from collections.abc import Sequence

import msgspec

from muster.control.refusal import RefusedError
from muster.model.access import Bearer
from muster.model.node_pool import ALL, NAME_RULE, is_pool_name
from muster.model.outside import AgentReport
from muster.model.report import Report
from muster.model.secret_query import StandingQuery
from muster.rpc.messages import Hello, Watched

LONGEST_NAME = 255
MAX_PROFILE_BYTES = 1 << 20
MAX_REPORT_BYTES = 4 << 20
MAX_REPORTS = 50_000  # In one message, or waiting for their commit.
MAX_OUTSIDE_ENTRIES = 10_000
MAX_FOLLOWED = 20_000


def require_modest_hello(hello: Hello) -> None:
    profile = hello.profile
    for what, text in (("name", profile.name), ("id", profile.id), ("region", profile.region)):
        if len(text) > LONGEST_NAME or not text.isprintable():
            raise RefusedError(f"a node's {what} has at most {LONGEST_NAME} characters, all printable")
    if profile.pool == ALL or not is_pool_name(profile.pool):
        raise RefusedError(f'a node\'s pool is not "{ALL}", and its name has {NAME_RULE}')
    require_modest_profile((profile, hello.agent.profile))
    require_modest_reports(hello.reports)
    require_modest_agent(hello.agent)
    if hello.handover and len(hello.handover.assignments) > MAX_REPORTS:
        raise RefusedError(f"a node hands over at most {MAX_REPORTS:,} allocations")


def require_modest_profile(part: object) -> None:
    if len(msgspec.msgpack.encode(part)) > MAX_PROFILE_BYTES:
        raise RefusedError(f"a node's attributes and metadata have at most {MAX_PROFILE_BYTES} bytes")


def require_modest_reports(reports: Sequence[Report], frame_bytes: int = MAX_REPORT_BYTES) -> None:
    if len(reports) > MAX_REPORTS:
        raise RefusedError(f"a node reports at most {MAX_REPORTS:,} allocations")
    if frame_bytes >= MAX_REPORT_BYTES and any(
        len(msgspec.msgpack.encode(each)) > MAX_REPORT_BYTES for each in reports
    ):
        raise RefusedError(f"an allocation's report has at most {MAX_REPORT_BYTES} bytes")


def require_modest_agent(report: AgentReport) -> None:
    if len(report.services) + len(report.checks) > MAX_OUTSIDE_ENTRIES:
        raise RefusedError(f"an agent reports at most {MAX_OUTSIDE_ENTRIES:,} services and checks")
    # It would count as written into the catalog, and so outlast the report that no longer has it.
    if not all(each.serial for each in (*report.services, *report.checks)):
        raise RefusedError("an agent's services and checks each have a serial")


def followed(queries: list[Watched]) -> list[Watched]:
    """Too many are no reason to end a connection that running tasks depend on. Their queries come first."""
    if len(queries) <= MAX_FOLLOWED:
        return queries
    return sorted(queries, key=_rank)[:MAX_FOLLOWED]


def _rank(watched: Watched) -> tuple[bool, bool]:
    """Of a token's queries its standing comes first, or the node would not hear of its end."""
    is_bearer = isinstance(watched[0], Bearer)
    return is_bearer, is_bearer and not isinstance(watched[1], StandingQuery)
