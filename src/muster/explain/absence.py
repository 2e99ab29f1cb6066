"""What to tell someone who asks for a name that no job and no agent has."""

from collections.abc import Generator
from difflib import SequenceMatcher

from muster.explain.finding import Account
from muster.explain.names import fit_each_other
from muster.explain.wording import command
from muster.model.instance import ServiceKey

MAX_SUGGESTIONS = 5
_AGENTS_OWN = ("consul", "nomad", "nomad-client")
_COMPARED_CHARACTERS = 100
_RESEMBLANCE = 0.7


def absence(
    key: ServiceKey, visible: list[ServiceKey], *, has_namespace: bool
) -> Generator[None, None, tuple[Account, list[ServiceKey]]]:
    """`visible` has only what the reader may see, so nothing else can be hinted at."""
    namespace, name = key
    summary = f'There is no service "{name}" in namespace "{namespace}".'
    if namespace == "*":
        summary = f'No namespace has a service "{name}".'
    elif not has_namespace:
        summary = f'There is no namespace "{namespace}".'
    nearest_first = sorted(visible, key=lambda each: (each[0] != namespace, each))
    if found := [each for each in nearest_first if each[1] == name]:
        if namespace == "*":
            reason = f'{len(found):,} namespaces have a service "{name}".'
            account = Account("ambiguous", reason, "Name one of them.", _asking_for(found[0], namespace))
            return account, found[:MAX_SUGGESTIONS]
        hint = f'Namespace "{found[0][0]}" has it.'
    elif found := [each for each in nearest_first if each[1].lower() == name.lower()]:
        hint = (
            f"{_named(found[0], namespace)} differs only in case. Consul's API and DNS ignore case; "
            "Nomad's API and nomadService do not."
        )
    elif name in _AGENTS_OWN:
        reason = f"{summary} That name stands for the agents, and only in Consul's API and DNS."
        return Account("agents", reason, "Ask for the agents themselves.", command("server members")), []
    elif found := [each for each in nearest_first if fit_each_other(name, each[1])]:
        hint = (
            f"{_named(found[0], namespace)} fits it. A ${{...}} in a name is filled in for each allocation."
        )
    elif found := (yield from _resembling(name, nearest_first)):
        hint = f"Did you mean {_named(found[0], namespace)}?"
    elif namespace != "*" and not has_namespace:
        return Account("unknown", summary, "See which there are.", command("namespace list")), []
    else:
        step = "Run a job that declares it, or register it with an agent."
        return Account("unknown", summary, step, command("job status", namespace=namespace)), []
    why = _asking_for(found[0], namespace)
    return Account("unknown", f"{summary} {hint}", "Ask for that one.", why), found[:MAX_SUGGESTIONS]


def _asking_for(key: ServiceKey, asked_namespace: str) -> str:
    """Who asked in another namespace may have it in NOMAD_NAMESPACE, so then the default is named too."""
    if key[0] == "default" != asked_namespace:
        return command("service why -namespace=default", key[1])
    return command("service why", key[1], namespace=key[0])


def _named(key: ServiceKey, namespace: str) -> str:
    return f'"{key[1]}"' + ("" if key[0] == namespace else f' in namespace "{key[0]}"')


def _resembling(name: str, known: list[ServiceKey]) -> Generator[None, None, list[ServiceKey]]:
    asked, rated = _comparable(name), []
    for position, key in enumerate(known):
        matcher = SequenceMatcher(None, _comparable(key[1]), asked)
        if matcher.quick_ratio() >= _RESEMBLANCE and (ratio := matcher.ratio()) >= _RESEMBLANCE:
            rated.append((-ratio, position))
        yield
    return [known[position] for _, position in sorted(rated)]


def _comparable(name: str) -> str:
    return name[:_COMPARED_CHARACTERS].lower()
