"""Reads all that is to be copied from Nomad."""

from collections.abc import Iterator
from itertools import chain

from muster.client.http import Json
from muster.control.refusal import RefusedError
from muster.control.variables import check_items, check_path
from muster.importer.access import policy_item, role_item
from muster.importer.choice import Choice
from muster.importer.contents import description_of
from muster.importer.item import ImportStoppedError, Item, Name
from muster.importer.jobs import has_same_text, job_item
from muster.importer.ledger import LEDGER_PREFIX
from muster.importer.peer import Reader
from muster.importer.volumes import VolumeMap
from muster.model.node_pool import BUILT_IN
from muster.text.counting import counted
from muster.text.suggest import did_you_mean

_NAMESPACE_LIMITS = (
    "Quota", "Capabilities", "NodePoolConfiguration", "VaultConfiguration", "ConsulConfiguration",
)  # fmt: skip


def read_nomad(nomad: Reader, choice: Choice, remarks: list[str]) -> Iterator[Item]:
    chosen = {name: nomad.get("namespace", name) for name in choice.namespaces}
    for name, found in chosen.items():
        if found is None:
            raise ImportStoppedError(f'Nomad has no namespace "{name}".')
    if "namespaces" in choice.parts:
        yield from map(_namespace, chosen.values() or nomad.listed("namespaces"))
    if "pools" in choice.parts:
        yield from (_pool(each) for each in nomad.get("node", "pools") or () if each["Name"] not in BUILT_IN)
    if "acl" in choice.parts:
        yield from _access(nomad)
    if "variables" in choice.parts:
        # Nomad has them since 1.4.
        lists = [nomad.get("vars", namespace=name) or () for name in choice.namespaces or ("*",)]
        for stub in chain.from_iterable(lists):
            if variable := nomad.get("var", stub["Path"], namespace=stub["Namespace"]):
                yield _variable(variable)
    if "jobs" in choice.parts:
        yield from _jobs(nomad, choice, remarks)


def _namespace(record: Json) -> Item:
    name, index = Name("namespace", record["Name"]), record["ModifyIndex"]
    item = Item(name=name, origin="Nomad", index=index, content=description_of(record))
    for key in _NAMESPACE_LIMITS:
        value = record.get(key)
        if any(value.values()) if isinstance(value, dict) else value:
            item.problems.append(
                f'Muster cannot enforce its {key}. To do without, make it with "muster namespace apply"'
            )
    return item


def _pool(record: Json) -> Item:
    name, index = Name("pool", record["Name"]), record["ModifyIndex"]
    item = Item(name=name, origin="Nomad", index=index, content=description_of(record))
    if record.get("SchedulerConfiguration"):
        item.notes.append("its scheduler_config is left out: every pool is scheduled by the cluster's")
    return item


def _access(nomad: Reader) -> Iterator[Item]:
    names = [each["Name"] for each in nomad.get("acl", "policies") or ()]
    for name in names:
        if policy := nomad.get("acl", "policy", name):
            yield policy_item("Nomad", policy)
    yield from (role_item("Nomad", each, names) for each in nomad.get("acl", "roles") or ())


def _variable(record: Json) -> Item:
    name, items = Name("variable", record["Path"], record["Namespace"]), record.get("Items") or {}
    needs = (Name("namespace", name.namespace),)
    item = Item(name=name, origin="Nomad", index=record["ModifyIndex"], content=items, needs=needs)
    try:
        check_path(name.name)
        check_items(items)
    except RefusedError as error:
        item.problems.append(str(error))
    if name.namespace == "default" and name.name.startswith(LEDGER_PREFIX):
        item.problems.append("the import keeps its own records under this path")
    if not items:
        item.is_skipped = True
        item.notes.append("it has no items, and so is only a lock")
    elif record.get("Lock"):
        item.notes.append("its lock is not copied")
    return item


def _jobs(nomad: Reader, choice: Choice, remarks: list[str]) -> Iterator[Item]:
    listed = [each for name in choice.namespaces or ("*",) for each in nomad.listed("jobs", namespace=name)]
    parents = {each["ID"] for each in listed if not each["ParentID"]}
    for name in choice.jobs:
        if name not in parents:
            is_child = any(each["ID"] == name for each in listed)
            hint = (
                " One that another job launched is not copied." if is_child else did_you_mean(name, parents)
            )
            raise ImportStoppedError(f'Nomad has no job "{name}" to copy.{hint}')
    chosen = [each for each in listed if not choice.jobs or (each["ParentID"] or each["ID"]) in choice.jobs]
    if children := sum(bool(each["ParentID"]) for each in chosen):
        remarks.append(f"Not copied: {counted(children, 'child', 'children')} of other jobs.")
    volumes = VolumeMap(choice.volumes)
    for stub in (each for each in chosen if not each["ParentID"]):
        if stored := nomad.get("job", stub["ID"], namespace=stub["Namespace"]):
            item = job_item(stored, volumes)
            if not item.problems:
                item.request["Submission"] = _submission(nomad, stored)
            yield item
    remarks += [f"No chosen job has the CSI volume of -volume {name}." for name in volumes.unused]


def _submission(nomad: Reader, job: Json) -> Json:
    """Stopping and scaling make versions that may have no text. An earlier one's then still describes it."""

    def text_of(version: Json) -> Json:
        return nomad.get(
            "job", job["ID"], "submission", namespace=job["Namespace"], version=version["Version"]
        )

    found = text_of(job)
    if found is None and job["Version"]:
        history = nomad.get("job", job["ID"], "versions", namespace=job["Namespace"]) or {}
        versions = [each for each in history.get("Versions") or () if each["Version"] <= job["Version"]]
        alike = (each for each in versions[1:] if has_same_text(each, versions[0]))
        found = next(filter(None, map(text_of, alike)), None)
    return found and {key: found.get(key) for key in ("Source", "Format", "Variables", "VariableFlags")}
