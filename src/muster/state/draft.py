"""Lets one decision be made of several, each of which sees what those before it changed."""

from copy import copy
from typing import Any

from muster.state.changes import Changes
from muster.state.state import State
from muster.state.table import DraftTable, OrderedTable, Table


class Draft:
    """Apply changes to its `state`. Keys are not part of it: a KeyDraft has them."""

    def __init__(self, base: State) -> None:
        self.state = copy(base)
        for counted in ("census", "tallies"):  # It counts its own, if it is ever asked.
            vars(self.state).pop(counted, None)
        self._tables: list[DraftTable[Any, Any]] = []
        for name, table in vars(base).items():
            if isinstance(table, Table) and not isinstance(table, OrderedTable):
                self._tables.append(DraftTable(table))
                setattr(self.state, name, self._tables[-1])
        self.state.tables = {table.row_type: table for table in self._tables}

    def changes(self) -> Changes:
        return Changes(
            [row for table in self._tables for row in table.written()],
            [row for table in self._tables for row in table.deleted()],
        )
