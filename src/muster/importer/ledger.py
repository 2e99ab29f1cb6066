"""What earlier imports wrote, which tells a change in Muster from one at the source.

It is kept in Muster's variables, so an import from any machine finds it. It holds indexes, and nothing from
which a value could be guessed.
"""

import hashlib
import json

from muster.importer.item import ImportStoppedError, Name, Receipt
from muster.importer.peer import Writer, WriteRefusedError

LEDGER_PREFIX = "muster/import/"
_RECEIPTS_PER_PAGE = 800  # A variable holds 64 KiB.


class Ledger:
    def __init__(self, muster: Writer) -> None:
        self._muster = muster
        self._pages: dict[str, dict[str, str]] = {}
        self._indexes: dict[str, int] = {}
        self._unsaved: set[str] = set()
        for stub in muster.get("vars", prefix=LEDGER_PREFIX, namespace="default") or ():
            if page := muster.get("var", stub["Path"], namespace="default"):
                self._pages[page["Path"]] = page.get("Items") or {}
                self._indexes[page["Path"]] = page["ModifyIndex"]
        self._homes = {key: path for path, page in self._pages.items() for key in page}

    def receipt(self, name: Name) -> Receipt | None:
        key = _key(name)
        match self._pages[self._homes[key]][key].split() if key in self._homes else None:
            case [origin, source, muster] if source.isdecimal() and muster.isdecimal():
                return Receipt(origin, int(source), int(muster))
        return None

    def note(self, name: Name, receipt: Receipt) -> None:
        if self.receipt(name) != receipt:
            key = _key(name)
            path = self._homes[key] = self._homes.get(key) or self._page_with_room()
            self._pages[path][key] = " ".join(map(str, receipt))
            self._unsaved.add(path)

    def save(self) -> None:
        while self._unsaved:
            path = self._unsaved.pop()
            query = {"namespace": "default", "cas": str(self._indexes.get(path, 0))}
            try:
                saved = self._muster.put(("var", path), {"Items": self._pages[path]}, query)
            except WriteRefusedError as error:
                raise ImportStoppedError(
                    f'cannot write the variable "{path}": {error}. Is another import running?'
                ) from None
            self._indexes[path] = saved["ModifyIndex"]

    def _page_with_room(self) -> str:
        number = max(len(self._pages), 1)
        while len(self._pages.setdefault(f"{LEDGER_PREFIX}{number}", {})) >= _RECEIPTS_PER_PAGE:
            number += 1
        return f"{LEDGER_PREFIX}{number}"


def _key(name: Name) -> str:
    return hashlib.blake2b(json.dumps(name).encode(), digest_size=12).hexdigest()
