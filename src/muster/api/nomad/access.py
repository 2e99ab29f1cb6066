"""What the routes ask for in namespaces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

from muster.api.call import Call
from muster.api.needs import Need, in_namespace
from muster.model.allocation import Allocation
from muster.model.deployment import Deployment
from muster.model.evaluation import Evaluation

READ_JOB = "read-job"
SUBMIT_JOB = "submit-job"  # It covers each of the finer capabilities that change a job.


class _Table(Protocol):
    def get(self, key: str, /) -> Allocation | Deployment | Evaluation | None: ...


def to_change(*capabilities: str) -> Need:
    return in_namespace(*capabilities, SUBMIT_JOB)


def to_list(capability: str) -> Need:
    """With `namespace=*`, any one namespace will do, and the handler leaves out the others."""
    named, anywhere = in_namespace(capability), where_it_is(capability)
    return Need(named.text, lambda call: (anywhere if call.namespace == "*" else named).is_met(call))


def namespaces_meant(call: Call, asked: str = "") -> list[str]:
    asked = asked or call.namespace
    return sorted(each.name for each in call.state.namespaces) if asked == "*" else [asked]


def where_it_is(*capabilities: str) -> Need:
    """Of a record with a random id, or a job in the body. The handler must call `require_in` with its own."""
    return Need(_text(capabilities), lambda call: call.may.nomad.some_namespace(*capabilities))


def require_in(call: Call, namespace: str, *capabilities: str) -> None:
    """The refusal does not name the namespace, which may be a hidden one."""
    call.require(call.may.nomad.namespace(namespace, *capabilities), _text(capabilities))


@contextmanager
def reading(call: Call, table: _Table) -> Iterator[None]:
    """Around a wait for the record that the path names, which may appear only meanwhile."""

    def require() -> None:
        if record := table.get(call.subject):
            owner = record.assignment if isinstance(record, Allocation) else record
            require_in(call, owner.namespace, READ_JOB)

    require()
    yield
    require()


def is_privileged(call: Call) -> bool:
    """It may register jobs while that is turned off. Without ACLs nobody may."""
    return call.held is not None and call.held.may.is_management


def listed_namespaces(call: Call, capability: str = READ_JOB, asked: str = "") -> Callable[[str], bool]:
    """A quick test for the rows of a list. `asked` is the query's namespace by default, and may be "*"."""
    asked = asked or call.namespace

    @cache
    def is_listed(name: str) -> bool:
        return asked in ("*", name) and call.may.nomad.namespace(name, capability)

    # The header goes by namespaces. If it went by rows, `prefix` and `filter` could sound out hidden ones.
    call.sees(all(map(is_listed, namespaces_meant(call, asked))))
    return is_listed


def _text(capabilities: tuple[str, ...]) -> str:
    return in_namespace(*capabilities).text
