"""What a template is told of variables."""

from itertools import islice

from muster.acl.permissions import Permissions
from muster.identity.keyring import Keyring, KeyringError
from muster.model.query import Answer, TooLarge
from muster.model.secret_query import Withheld
from muster.model.task_phrases import DENIED
from muster.model.variable import Variable
from muster.model.variable_query import (
    MAX_LISTED_VARIABLES,
    AnyVariableQuery,
    OpenVariable,
    StillAllowedQuery,
    VariableExistsQuery,
    VariableFacts,
    VariableListQuery,
)
from muster.state.state import State


def answer_variables(state: State, keyring: Keyring, may: Permissions, query: AnyVariableQuery) -> Answer:
    if isinstance(query, VariableListQuery):
        return _listed(state, may, query)
    if isinstance(query, StillAllowedQuery):
        return _still_allowed(may, query)
    if not may.nomad.variable(query.namespace, query.path, "read"):
        return (Withheld(f"{DENIED}: no policy that is bound to this task lets it read the variable"),)
    if (variable := state.variables.get((query.namespace, query.path))) is None:
        return ()
    if isinstance(query, VariableExistsQuery):
        return (_facts(variable),)
    try:
        return (OpenVariable(facts=_facts(variable), items=keyring.decrypt(state, variable)),)
    except KeyringError as error:
        return (Withheld(f"the variable cannot be read: {error}"),)


def _still_allowed(may: Permissions, query: StillAllowedQuery) -> Answer:
    """By the rules alone, so that it tells nothing of what exists."""
    for kind, name in query.rows:
        if kind == "variable":
            is_allowed = may.nomad.variable(query.variables_namespace, name, "list")
        else:
            is_allowed = may.consul.allows(kind, name, "read")
        if not is_allowed:
            return (Withheld(f'{DENIED}: this task may no longer see the {kind} "{name}"'),)
    return ()


def _listed(state: State, may: Permissions, query: VariableListQuery) -> Answer:
    matches = (
        each
        for each in state.variables.by("namespace", query.namespace)
        if each.path.startswith(query.prefix) and may.nomad.variable(*each.key, "list")
    )
    found = sorted(islice(matches, MAX_LISTED_VARIABLES + 1), key=lambda each: each.path)
    return (TooLarge(),) if len(found) > MAX_LISTED_VARIABLES else tuple(map(_facts, found))


def _facts(variable: Variable) -> VariableFacts:
    return VariableFacts(
        namespace=variable.namespace,
        path=variable.path,
        create_index=variable.create_index,
        modify_index=variable.modify_index,
        create_time=variable.create_time,
        modify_time=variable.modify_time,
    )
