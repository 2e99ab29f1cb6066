"""Shows a deployment, and how far each of its groups is."""

from typing import NamedTuple

from muster.cli import rows
from muster.cli.formats import timestamp
from muster.cli.output import fields, records
from muster.client.http import Json


class Progress(NamedTuple):
    fraction: float
    words: str


def deployment_table(deployments: Json, verbose: bool) -> str:
    listed = (rows.deployment(each, verbose) for each in rows.newest_first(deployments))
    return records(listed, "No deployments found")


def describe_deployment(deployment: Json, verbose: bool) -> str:
    """A column that no group has a use for is left out."""
    groups = _groups(deployment)

    def any_has(field: str) -> bool:
        return any(group.get(field) for group in groups.values())

    listed = (
        {
            "Task Group": name,
            **({"Auto Revert": bool(group.get("AutoRevert"))} if any_has("AutoRevert") else {}),
            **({"Promoted": _promoted(group)} if any_has("DesiredCanaries") else {}),
            "Desired": group["DesiredTotal"],
            **({"Canaries": group["DesiredCanaries"]} if any_has("DesiredCanaries") else {}),
            "Placed": group["PlacedAllocs"],
            "Healthy": group["HealthyAllocs"],
            "Unhealthy": group["UnhealthyAllocs"],
            **(
                {"Progress Deadline": timestamp(group.get("RequireProgressBy"))}
                if any_has("ProgressDeadline")
                else {}
            ),
        }
        for name, group in groups.items()
    )
    return f"{fields(rows.deployment(deployment, verbose))}\n\nDeployed\n{records(listed)}"


def progress_by_group(deployment: Json) -> dict[str, Progress]:
    return {name: _progress(group) for name, group in _groups(deployment).items()}


def _progress(group: Json) -> Progress:
    is_on_trial = group["DesiredCanaries"] and not group["Promoted"]
    wanted, healthy = group["DesiredCanaries" if is_on_trial else "DesiredTotal"], group["HealthyAllocs"]
    words = (
        f"{healthy} of {wanted} {'canaries ' if is_on_trial else ''}healthy, {group['PlacedAllocs']} placed"
    )
    if group["UnhealthyAllocs"]:
        words += f", {group['UnhealthyAllocs']} unhealthy"
    return Progress(min(healthy / wanted, 1) if wanted else 1, words)


def _promoted(group: Json) -> bool | str:
    return bool(group["Promoted"]) if group["DesiredCanaries"] else "N/A"


def _groups(deployment: Json) -> dict[str, Json]:
    return dict(sorted((deployment.get("TaskGroups") or {}).items()))
