"""The columns that each kind of record has in a table."""

from muster.cli.formats import age, short_id, timestamp
from muster.cli.output import records
from muster.client.http import Json

Row = dict[str, object]


def job(entry: Json, with_namespace: bool) -> Row:
    return {
        "ID": entry["ID"],
        **({"Namespace": entry["Namespace"]} if with_namespace else {}),
        "Type": _job_type(entry),
        "Priority": entry["Priority"],
        "Status": job_status(entry),
        "Submit Date": timestamp(entry.get("SubmitTime")),
    }


def _job_type(entry: Json) -> str:
    kinds = {"periodic": entry.get("Periodic"), "parameterized": entry.get("ParameterizedJob")}
    return "/".join([entry["Type"], *(kind for kind, applies in kinds.items() if applies)])


def job_status(entry: Json) -> str:
    return f"{entry['Status']} (stopped)" if entry.get("Stop") else str(entry["Status"])


def allocation(entry: Json, verbose: bool) -> Row:
    """Takes a list's entry or a whole allocation."""
    return {
        "ID": short_id(entry["ID"], verbose),
        **({"Eval ID": entry.get("EvalID")} if verbose else {}),
        "Node ID": short_id(entry["NodeID"], verbose),
        **({"Node Name": entry.get("NodeName")} if verbose else {}),
        "Task Group": entry["TaskGroup"],
        "Version": entry.get("JobVersion", (entry.get("Job") or {}).get("Version")),
        "Desired": entry["DesiredStatus"],
        "Status": entry["ClientStatus"],
        "Created": age(entry.get("CreateTime"), verbose),
        "Modified": age(entry.get("ModifyTime"), verbose),
    }


def allocation_table(entries: Json, verbose: bool) -> str:
    return records((allocation(entry, verbose) for entry in newest_first(entries)), "No allocations placed")


def verbose_allocation(entry: Json) -> Row:
    return {
        "ID": entry["ID"],
        "Name": entry["Name"],
        "Namespace": entry["Namespace"],
        "Status": entry["ClientStatus"],
        "Created": age(entry.get("CreateTime")),
    }


def evaluation(entry: Json, verbose: bool) -> Row:
    return {
        "ID": short_id(entry["ID"], verbose),
        "Priority": entry["Priority"],
        "Triggered By": entry["TriggeredBy"],
        "Job ID": entry["JobID"],
        "Namespace": entry["Namespace"],
        "Node ID": short_id(entry.get("NodeID"), verbose),
        "Status": entry["Status"],
        "Placement Failures": bool(entry.get("FailedTGAllocs")),
    }


def deployment(entry: Json, verbose: bool) -> Row:
    return {
        "ID": short_id(entry["ID"], verbose),
        "Job ID": entry["JobID"],
        "Job Version": entry["JobVersion"],
        "Status": entry["Status"],
        "Description": entry.get("StatusDescription"),
    }


def node_pool(entry: Json) -> Row:
    return {"Name": entry["Name"], "Description": entry.get("Description")}


def node(entry: Json, verbose: bool) -> Row:
    return {
        "ID": short_id(entry["ID"], verbose),
        "Node Pool": entry.get("NodePool"),
        "DC": entry["Datacenter"],
        "Name": entry["Name"],
        "Class": entry.get("NodeClass"),
        **({"Address": entry.get("Address"), "Version": entry.get("Version")} if verbose else {}),
        "Drain": bool(entry.get("Drain")),
        "Eligibility": entry.get("SchedulingEligibility"),
        "Status": entry["Status"],
    }


def newest_first(entries: Json) -> list[Json]:
    return sorted(entries or (), key=lambda entry: (-entry["CreateIndex"], entry["ID"]))
