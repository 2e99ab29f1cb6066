"""Filter expressions: the language of `?filter` in Consul's and Nomad's APIs."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from muster.wire.filter.evaluate import to_predicate
from muster.wire.filter.fields import OMITTED_BY_CONSUL
from muster.wire.filter.limits import CACHED_FILTERS

Predicate = Callable[[Mapping[str, Any]], bool]


@lru_cache(maxsize=CACHED_FILTERS)
def compile_filter(text: str, omitted: frozenset[str] = OMITTED_BY_CONSUL) -> Predicate:
    """A test of one row as it goes on the wire. Compiling and testing both raise InputError.

    `omitted` names the fields that a row leaves out when they are empty. Any other that it lacks is misspelt.
    """
    from muster.wire.filter.parser import parse  # Only an agent that is sent a filter pays for lark.

    return to_predicate(parse(text), omitted)
