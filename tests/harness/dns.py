"""Asks DNS questions with the real `dig`."""

import re
import subprocess
from dataclasses import dataclass

from tests.harness.programs import require


@dataclass
class Dug:
    """Each record is its name, TTL, type and data, with single spaces between them."""

    status: str
    flags: set
    question: str
    answer: list
    authority: list
    additional: list
    size: int
    text: str

    @property
    def data(self):
        """That of the answer's records, sorted."""
        return sorted(record.split(" ", 3)[3] for record in self.answer)


def dig(port, question, host="127.0.0.1"):
    """`question` is dig's arguments. A truncated answer is returned as it is."""
    command = [require("dig"), "-r", f"@{host}", "-p", str(port), "+ignore", "+tries=1", "+timeout=20"]
    result = subprocess.run([*command, *question.split()], capture_output=True, text=True, timeout=60)
    text = result.stdout
    assert result.returncode == 0, text + result.stderr
    assert not re.search("malformed|bad packet|extra bytes|mismatch", text), text

    def section(name):
        found = re.search(rf";; {name} SECTION:\n(.*?)\n\n", text, re.DOTALL)
        return (
            [" ".join(line.split()).replace(" IN ", " ", 1) for line in found[1].splitlines()]
            if found
            else []
        )

    return Dug(
        status=re.search(r"status: (\w+)", text)[1],
        flags=set(re.search(r";; flags:([a-z ]*);", text)[1].split()),
        question="".join(section("QUESTION")).removeprefix(";"),
        answer=section("ANSWER"),
        authority=section("AUTHORITY"),
        additional=section("ADDITIONAL"),
        size=int(re.search(r"MSG SIZE +rcvd: (\d+)", text)[1]),
        text=text,
    )
