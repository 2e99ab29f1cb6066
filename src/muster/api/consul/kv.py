"""/v1/kv"""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial

import msgspec

from muster.api.call import Call
from muster.api.consul.guards import encoded_once, require, require_all
from muster.api.consul.reads import read_headers, read_response, subject_of
from muster.api.consul.txn import commit_operations
from muster.api.messages import JSON, TEXT, HttpError, Response, Stream, json_response
from muster.api.waiting import block
from muster.control.catalog_rights import key_right
from muster.control.key_operations import InvalidSessionError, KeyOperation, KeyVerb
from muster.control.refusal import ConflictError
from muster.model.key_value import KeyValue
from muster.server.watchers import KeysUnder, OneKey
from muster.state.keys import key_index, names_index, names_under, tree_index
from muster.wire.consul.keys import key_to_wire
from muster.wire.consul.transactions import TooLargeError, unsigned_in, value_in

# Whoever can write a key chooses these bytes, and a page from this address could use the whole API.
_INERT = {"Content-Type": TEXT, "X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}
_STREAMED_BYTES, _ROW_BYTES, _CHUNK_BYTES = 4 << 20, 150, 128 << 10
_CONDITIONS: dict[str, KeyVerb] = {"cas": "cas", "acquire": "lock", "release": "unlock"}


async def read(call: Call) -> Response:
    is_list = call.parameters.has("keys") or call.parameters.has("recurse")
    if is_list and not call.may.consul.allows_some("key", call.subject, "read"):
        return await _read_nothing(call)
    if call.parameters.has("keys"):
        return await _read_names(call)
    if call.parameters.has("recurse"):
        return await _read_tree(call)
    state, key = call.state, subject_of(call, "key name")
    require(call, "key", key, "read")
    index = await block(
        call, [OneKey(key)], partial(key_index, state, key), partial(state.key_values.get, key)
    )
    record = state.key_values.get(key)
    if record is None:
        return _not_found(call, index)
    if call.parameters.has("raw"):
        return Response(200, read_headers(call, index) | _INERT, record.value)
    return read_response(call, [key_to_wire(record)], index)


async def write(call: Call) -> Response:
    conditions = [name for name in _CONDITIONS if call.parameters.has(name)]
    if len(conditions) > 1:
        raise HttpError(400, f"Conflicting flags: {' and '.join(conditions)}")
    try:
        value = value_in(call.request.body)
    except TooLargeError as error:
        raise HttpError(413, str(error)) from None
    operation = KeyOperation(
        verb=_CONDITIONS[conditions[0]] if conditions else "set",
        key=subject_of(call, "key name"),
        value=value,
        flags=_unsigned(call, "flags"),
        index=_unsigned(call, "cas"),
        session=call.parameters.text("acquire") or call.parameters.text("release"),
    )
    return await _carry_out(call, operation)


async def delete(call: Call) -> Response:
    parameters = call.parameters
    # Consul takes "recurse=false" for a yes, and deletes the tree.
    if parameters.has("recurse") and parameters.text("recurse").lower() not in ("false", "0"):
        if parameters.has("cas"):
            raise HttpError(400, "Conflicting flags: cas and recurse")
        return await _carry_out(call, KeyOperation(verb="delete-tree", key=call.subject))
    verb: KeyVerb = "delete-cas" if parameters.has("cas") else "delete"
    return await _carry_out(
        call, KeyOperation(verb=verb, key=subject_of(call, "key name"), index=_unsigned(call, "cas"))
    )


async def _read_nothing(call: Call) -> Response:
    """No key is looked at, or the index and the header would spell out their names, a letter at a time."""
    call.sees(False)
    index = await block(call, [], lambda: 1)
    is_root = call.parameters.has("keys") and not call.subject
    return read_response(call, [], index) if is_root else _not_found(call, index)


async def _read_tree(call: Call) -> Response:
    state, prefix = call.state, call.subject
    index = await block(call, [KeysUnder(prefix)], partial(tree_index, state, prefix))
    answers, sees_all = call.agent.answers, call.may.consul.allows_all("key", prefix, "read")
    key = (KeysUnder(prefix), None if sees_all else call.may)
    if (found := answers.find(key, index)) is None:
        records = [each for each in state.key_values.under(prefix) if sees_all or _sees(call, each.key)]
        if sum(len(each.value) + _ROW_BYTES for each in records) > _STREAMED_BYTES:
            chunks = _in_chunks(records)
            return Response(200, read_headers(call, index) | {"Content-Type": JSON}, Stream(chunks, chunks))
        found = answers.keep(key, index, list(map(key_to_wire, records)), is_filtered=call.is_filtered)
    call.is_filtered = found.is_filtered
    return _not_found(call, index) if found.body == b"[]" else read_response(call, found.body, index)


def _sees(call: Call, key: str) -> bool:
    return call.sees(call.may.consul.allows("key", key, "read"))


async def _in_chunks(records: list[KeyValue]) -> AsyncGenerator[bytes, None]:
    """Records never change, so a slow reader holds only the list, and gets the tree as it was."""
    chunk = bytearray(b"[")
    for number, record in enumerate(records):
        chunk += (b"," if number else b"") + msgspec.json.encode(key_to_wire(record))
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
            await asyncio.sleep(0)
    yield bytes(chunk + b"]")


async def _read_names(call: Call) -> Response:
    state, prefix = call.state, call.subject
    separator = call.parameters.text("separator") or call.parameters.text("seperator")  # Consul takes both.
    index = partial(names_index, state, prefix)

    def build() -> list[str]:
        """A folder is shown if a key in it is."""
        names = names_under(state, prefix, separator)
        if call.may.consul.allows_all("key", prefix, "read"):
            return names
        shown = []
        for name in names:
            is_folder = bool(separator) and name.endswith(separator, len(prefix))
            keys = state.key_values.order.under(name) if is_folder else [name]
            if call.sees(any(call.may.consul.allows("key", key, "read") for key in keys)):
                shown.append(name)
        return shown

    def encoded() -> bytes:
        return encoded_once(call, ("key names", prefix, separator), index(), build)

    latest = await block(call, [KeysUnder(prefix)], index, encoded)
    body = encoded()
    return _not_found(call, latest) if prefix and body == b"[]" else read_response(call, body, latest)


async def _carry_out(call: Call, operation: KeyOperation) -> Response:
    require_all(call, [key_right(operation)])
    error = (await commit_operations(call, [operation])).errors.get(0)
    if isinstance(error, InvalidSessionError):
        raise HttpError(500, str(error))  # Consul's status, by which clients know to make a new session.
    if error and not isinstance(error, ConflictError):
        raise error
    return json_response(error is None)


def _unsigned(call: Call, name: str) -> int:
    """An empty value is refused: a script's unset variable must not turn a CAS into something else."""
    return unsigned_in(name, call.parameters.text(name)) if call.parameters.has(name) else 0


def _not_found(call: Call, index: int) -> Response:
    return Response(404, read_headers(call, index))
