"""Every version's frames of the node protocol are understood, with all that they hold."""

import asyncio
from types import SimpleNamespace

import msgspec
import pytest

from muster.rpc.link import Link
from muster.rpc.tcp import TcpConnection
from muster.rpc.transport import LinkError
from muster.rpc.versions import PROTOCOL_VERSION
from tests.formats.files import each_version_of, read_labelled
from tests.formats.losses import losses


def receive(greeting, frames):
    """Each frame comes with its length."""

    async def converse():
        connection = TcpConnection()
        connection.connection_made(SimpleNamespace(get_extra_info={}.get, write=len, is_closing=bool))
        connection.data_received(greeting + b"".join(frames))
        connection.connection_lost(None)
        await connection.greet()
        link = Link(connection)
        return [await link.receive() for _ in frames]

    messages = asyncio.run(converse())
    for number, (frame, message) in enumerate(zip(frames, messages, strict=True), 1):
        stored, again = map(msgspec.msgpack.decode, (frame[4:], msgspec.msgpack.encode((number, message))))
        assert losses(stored, again, type(message).__name__) == []
    return messages


def conversation(path):
    greeting, *frames = (content for _, content in read_labelled(path))
    return {type(each).__name__: each for each in receive(greeting, frames)}


@each_version_of("from-node.frames")
def test_what_a_node_and_its_server_first_say(folder):
    node, server = (conversation(folder / f"from-{side}.frames") for side in ("node", "server"))
    assert (node["Hello"].profile.name, node["Hello"].profile.pool) == ("beta", "front")
    assert server["AgentNews"].host_name == "beta"
    (assignment,), (job,) = server["Assignments"].unfinished, server["Assignments"].jobs
    assert (assignment.version_key, job.meta) == (job.version_key, {"owner": "Zoë's team"})
    (report,) = node["Reports"].reports
    assert server["Acknowledgement"].sequences == {assignment.id: report.sequence}


@each_version_of("from-node.frames")
def test_no_message_or_optional_field_is_lost(folder):
    (_, greeting), *_ = read_labelled(folder / "from-node.frames")
    kinds, frames = zip(*read_labelled(folder / "every-field.frames"), strict=True)
    messages = receive(greeting, [len(each).to_bytes(4) + each for each in frames])
    assert tuple(type(each).__name__ for each in messages) == kinds


@each_version_of("from-node.frames")
def test_a_protocol_two_versions_on_is_refused_with_both_versions(folder):
    (_, greeting), *_ = read_labelled(folder / "from-node.frames")
    newer = PROTOCOL_VERSION + 2
    with pytest.raises(LinkError, match=f"speaks node protocol {newer}, and this agent {PROTOCOL_VERSION}"):
        receive(greeting[:-2] + newer.to_bytes(2), [])
