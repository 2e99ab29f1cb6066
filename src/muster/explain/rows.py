"""A finding as a row of the explanation, with no more of nodes and checks than its reader may see."""

from typing import Any

from muster.acl.answers import sees_entry
from muster.acl.permissions import Permissions
from muster.explain.finding import Account, Finding
from muster.explain.wording import node_command
from muster.model.entry import DERIVED_CHECKS, SERF_CHECK
from muster.model.interpolation import interpolate
from muster.model.report import CheckResult
from muster.state.state import State


def account_to_wire(account: Account) -> dict[str, Any]:
    return {
        "Cause": account.cause,
        "Reason": account.reason,
        "NextStep": account.next_step,
        "Command": account.command,
    }


def row_of(state: State, finding: Finding, may: Permissions) -> dict[str, Any]:
    instance, allocation = finding.instance, finding.allocation
    member, entry = (instance.entry, instance.consul) if instance else (None, None)
    node_id = allocation.node_id if allocation else member.node_id if member else ""
    node = state.nodes.get(node_id) if allocation else None
    entry = entry if entry and sees_entry(may, entry) else None
    account = _with_node_news(state, finding) if may.nomad.cluster("node", "read") else finding.account
    checks = _workload_checks(finding) + [
        _check(each.name, each.status, each.output or each.notes)
        for each in (entry.checks if entry else ())
        if each.id != SERF_CHECK and not each.id.startswith(DERIVED_CHECKS)
    ]
    return {
        "ID": member.id if member else "",
        "State": finding.state,
        "Count": finding.count_of_instances,
        "Listed": bool(instance and instance.is_listed),
        **account_to_wire(account),
        "RetryTime": account.retry_time,
        "Address": member.address if member else "",
        "Port": member.port if member else 0,
        "Tags": member.tags if member else (),
        "JobID": finding.job_id,
        "Group": finding.group,
        "AllocID": allocation.key if allocation else "",
        "Canary": bool(allocation and allocation.is_canary),
        "Mirrored": finding.is_mirrored,
        "NodeID": node_id,
        "NodeName": node.profile.name if node else entry.place.name if entry else "",
        "Checks": checks,
    }


def _with_node_news(state: State, finding: Finding) -> Account:
    """What is about to reach an instance whose own state does not show it yet."""
    account, allocation = finding.account, finding.allocation
    node = state.nodes.get(allocation.node_id) if allocation and allocation.is_live else None
    if node is None or finding.state in ("suspect", "draining"):
        return account
    if not node.is_in_touch or node.key in state.silences:
        news = "is silent, so this is what it last reported" if finding.instance else "is out of touch"
        step = "See whether the node's agent runs and can reach the servers."
    elif node.is_draining:
        news, step = "is being drained", "Make sure that another node has room for what runs there."
    else:
        return account
    account = account._replace(reason=f'{account.reason}; its node "{node.profile.name}" {news}')
    return account if account.next_step else account._replace(next_step=step, command=node_command(node.key))


def _workload_checks(finding: Finding) -> list[dict[str, Any]]:
    declared, allocation = finding.declared, finding.allocation
    if not (declared and allocation and allocation.report):
        return []
    variables, results = declared.variables_in(allocation.report), allocation.report.checks
    return [
        _check(interpolate(check.name, variables), result.status, result.output, result.status_code)
        for key, check in declared.checks.items()
        for result in [results.get(key, CheckResult())]
    ]


def _check(name: str, status: str, output: str, status_code: int = 0) -> dict[str, Any]:
    return {"Name": name, "Status": status, "Output": output, "StatusCode": status_code}
