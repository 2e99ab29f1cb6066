"""An allocation's part in a deployment, and how it stands with its reschedule policy."""

import time

from muster.cli.alloc.tasks import own_group
from muster.cli.formats import short_id, upcoming
from muster.cli.rows import Row
from muster.client.errors import RefusedError
from muster.client.http import Json
from muster.client.nomad import NomadClient

_HEALTH = {True: "healthy", False: "unhealthy", None: "unset"}


def deployment_facts(allocation: Json, verbose: bool) -> Row:
    if not allocation.get("DeploymentID"):
        return {}
    status = allocation.get("DeploymentStatus") or {}
    return {
        "Deployment ID": short_id(allocation["DeploymentID"], verbose),
        "Deployment Health": _HEALTH[status.get("Healthy")],
        **({"Canary": True} if status.get("Canary") else {}),
    }


def reschedule_facts(client: NomadClient, allocation: Json) -> Row:
    facts: Row = {}
    if events := (allocation.get("RescheduleTracker") or {}).get("Events"):
        policy = own_group(allocation).get("ReschedulePolicy") or {}
        if policy.get("Unlimited"):
            facts["Reschedule Attempts"] = f"{len(events)} recently, with no limit"
        else:
            since = (allocation.get("ModifyTime") or time.time_ns()) - (policy.get("Interval") or 0)
            counting = sum(event["RescheduleTime"] > since for event in events)
            facts["Reschedule Attempts"] = f"{counting}/{policy.get('Attempts') or 0}"
    if allocation.get("FollowupEvalID") and not allocation.get("NextAllocation"):
        try:
            evaluation = client.get("evaluation", allocation["FollowupEvalID"])
        except RefusedError:
            return facts  # It has been collected.
        if evaluation["Status"] == "pending" and evaluation.get("WaitUntil"):
            facts["Reschedule Eligibility"] = upcoming(evaluation["WaitUntil"])
    return facts
