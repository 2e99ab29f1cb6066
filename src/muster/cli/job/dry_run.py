"""Says in words what a plan would do to the allocations."""

from collections.abc import Iterator

from muster.cli.formats import short_id, upcoming
from muster.cli.output import one_line, records, say
from muster.cli.placement import explain_failures
from muster.client.http import Json
from muster.text.counting import counted

MAX_PREEMPTIONS_SHOWN = 10
_UPDATES = {
    "Place": "start {}",
    "Canary": "start {} on trial, and replace the old ones only after promotion",
    "DestructiveUpdate": "replace {}",
    "InPlaceUpdate": "update {} in place, with no restart",
    "Migrate": "move {} to another node",
    "Stop": "stop {}",
}


def say_dry_run(plan: Json, verbose: bool) -> None:
    say("Scheduler dry-run:")
    if failures := plan.get("FailedTGAllocs"):
        say("- WARNING: Failed to place all allocations.", "yellow")
        say(explain_failures(failures, indent="  "), "yellow")
    else:
        say("- All tasks successfully allocated.", "green")
    annotations = plan.get("Annotations") or {}
    diffs = {group["Name"]: group for group in (plan.get("Diff") or {}).get("TaskGroups") or ()}
    for name, updates in sorted((annotations.get("DesiredTGUpdates") or {}).items()):
        for line in _group_lines(name, updates, diffs.get(name), fits=name not in (failures or ())):
            say(one_line(line))
    if (launch := plan.get("NextPeriodicLaunch")) and not launch.startswith("0001-"):
        say(f"- If submitted now, the next periodic launch would be at {upcoming(launch)}.")
    if preempted := annotations.get("PreemptedAllocs"):
        _say_preemptions(preempted, verbose)


def _group_lines(name: str, updates: Json, diff: Json, *, fits: bool) -> Iterator[str]:
    steps = [
        words.format(counted(count, *(("canary", "canaries") if kind == "Canary" else ("allocation",))))
        for kind, words in _UPDATES.items()
        if (count := updates.get(kind))
    ]
    if steps:
        yield f'- Group "{name}" would {"; ".join(steps)}{"" if fits else ", if there were room"}.'
    if diff and (updates.get("DestructiveUpdate") or updates.get("Canary")):
        causes = [
            f'task "{task["Name"]}"'
            for task in diff.get("Tasks") or ()
            if set(task.get("Annotations") or ()) - {"forces in-place update"}
        ]
        cause = f"the change to {', '.join(causes)}" if causes else "a change outside its tasks"
        yield f"  All of its tasks restart, because of {cause}."


def _say_preemptions(preempted: list[Json], verbose: bool) -> None:
    say(f"- WARNING: {counted(len(preempted), 'allocation')} of other jobs would be preempted:", "yellow")
    shown = preempted if verbose else preempted[:MAX_PREEMPTIONS_SHOWN]
    listed = records(
        {
            "Alloc ID": short_id(each["ID"], verbose),
            "Job ID": each["JobID"],
            "Namespace": each.get("Namespace"),
            "Task Group": each["TaskGroup"],
        }
        for each in shown
    )
    say("\n".join(f"  {line}" for line in listed.split("\n")))
    if len(shown) < len(preempted):
        say(f"  and {len(preempted) - len(shown)} more, which -verbose shows")
