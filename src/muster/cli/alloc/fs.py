"""List or print the files of an allocation."""

import binascii
import codecs
import json
from collections.abc import Iterable, Iterator

from muster.cli.alloc.reading import choose_allocation, read_tail, reading_options
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, switch
from muster.cli.errors import CommandError
from muster.cli.formats import byte_size, timestamp
from muster.cli.output import complain, copy_bytes, records, say, say_json
from muster.client.http import Json
from muster.client.nomad import NomadClient

MAX_FRAME_BYTES = 16 * 1024 * 1024


@api_command("muster alloc fs 5d3f\nmuster alloc fs -job example server/local/index.html")
@switch("-stat", "Describe PATH instead of printing it.")
@switch("-H", "Show sizes in bytes.", "exact_sizes")
@json_switch
@reading_options
@argument("prefix", "ALLOCATION")
@argument("path", "[PATH]", default="/", completes="ALLOCATION_FILE")
def command(
    client: NomadClient,
    stat: bool,
    exact_sizes: bool,
    as_json: bool,
    by_job: bool,
    group: str | None,
    follow: bool,
    tail: bool,
    lines: int | None,
    size: int | None,
    verbose: bool,
    prefix: str,
    path: str,
) -> None:
    """PATH starts at the allocation's folder. With -json, a file is described and not printed."""
    client, allocation = choose_allocation(client, prefix, by_job, group, verbose)
    identifier = allocation["ID"]
    entry = client.get("client", "fs", "stat", identifier, path=path)
    if entry["IsDir"] and not stat:
        entries = client.get("client", "fs", "ls", identifier, path=path) or []
        if as_json:
            say_json(entries)
        else:
            say(
                records((_row(each, exact_sizes, with_type=False) for each in entries), "The folder is empty")
            )
        return
    if as_json:
        say_json(entry)
        return
    if stat:
        say(records([_row(entry, exact_sizes, with_type=True)]))
        return

    def read_last(size: int) -> Iterable[bytes]:
        offset = max(0, entry["Size"] - size)
        limit = entry["Size"] - offset
        return client.stream("client", "fs", "readat", identifier, path=path, offset=offset, limit=limit)

    end = read_tail(read_last, tail, lines, size)
    if follow:
        offset = 0 if end is None else max(0, entry["Size"] - len(end))
        query: Json = {"path": path, "origin": "start", "offset": offset, "follow": True}
        copy_bytes(unwrap_frames(client.stream("client", "fs", "stream", identifier, **query)))
    else:
        copy_bytes(client.stream("client", "fs", "cat", identifier, path=path) if end is None else [end])


def _row(entry: Json, exact_sizes: bool, with_type: bool) -> dict[str, object]:
    return {
        "Mode": entry["FileMode"],
        "Size": entry["Size"] if exact_sizes else byte_size(entry["Size"]),
        "Modified Time": timestamp(entry["ModTime"]),
        **({"Content Type": entry.get("ContentType")} if with_type else {}),
        "Name": entry["Name"] + ("/" if entry["IsDir"] else ""),
    }


def unwrap_frames(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A followed file comes as JSON objects, one after another and cut anywhere."""
    parser, decoder, pending = json.JSONDecoder(), codecs.getincrementaldecoder("utf-8")("replace"), ""
    for chunk in chunks:
        pending += decoder.decode(chunk)
        while pending := pending.lstrip():
            try:
                frame, end = parser.raw_decode(pending)
            except (ValueError, RecursionError):
                break
            pending = pending[end:]
            if frame.get("FileEvent"):
                complain(f"muster: {frame['FileEvent']}")
            yield binascii.a2b_base64(frame.get("Data") or "")
        if len(pending) > MAX_FRAME_BYTES:
            break
    if pending:
        raise CommandError(f"the file's stream broke off with: {pending[:200]}")
