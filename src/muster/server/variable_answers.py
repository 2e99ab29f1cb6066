"""What a template is told of variables."""

from muster.acl.permissions import Permissions
from muster.identity.keyring import Keyring
from muster.model.query import Answer
from muster.model.secret_query import Withheld
from muster.model.variable_query import AnyVariableQuery
from muster.state.state import State


def answer_variables(state: State, keyring: Keyring, may: Permissions, query: AnyVariableQuery) -> Answer:
    return (Withheld("no variable can be read"),)
