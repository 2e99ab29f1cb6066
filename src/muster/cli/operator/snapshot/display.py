"""Shows what confirming a restore would change."""

from muster.cli.formats import age, short_id, timestamp
from muster.cli.output import records, say, say_section
from muster.client.http import Json

REVIEW = ("operator", "snapshot", "review")

_COLUMNS = {
    "Adopted": "Adopted",
    "Stop": "Stop",
    "Start": "Start",
    "Replace": "Replace",
    "UpdateInPlace": "Update in place",
}
_RARE_COLUMNS = {"Drain": "Drain", "Evict": "Evict others", "Launches": "Launches"}


def say_review(review: Json) -> None:
    time, jobs = review["SnapshotTime"], review["Jobs"]
    say(f"The snapshot of {timestamp(time)} ({age(time)}) is restored, and scheduling is held.", "yellow")
    columns = _COLUMNS | {key: name for key, name in _RARE_COLUMNS.items() if any(job[key] for job in jobs)}
    rows = (
        {
            "Job": job["Job"],
            "Namespace": job["Namespace"],
            **{name: job[key] for key, name in columns.items()},
            "Registered": job["IsRegistered"],
        }
        for job in jobs
    )
    say_section("On confirming", records(rows, "No allocation is stopped, started or updated."))
    if any(job["Stop"] or job["Replace"] or job["UpdateInPlace"] for job in jobs):
        say("\nTo keep what a job runs now, run its latest file again before you confirm.")
    if nodes := review["AbsentNodes"]:
        say_section("Nodes not heard from", records({**node, "ID": short_id(node["ID"])} for node in nodes))
        say("\nIf such a node stays away after you confirm, what it ran is replaced.")
    say("\nOn confirming, templates see the restored keys, and restart their tasks if those differ.")


def say_next_steps(review: Json) -> None:
    say("\nTo see this again:  muster operator snapshot review")
    say(f"To go on:           muster operator snapshot confirm {review['ID']}")
