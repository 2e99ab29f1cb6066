"""`alloc exec`, from the websocket's JSON to the node's call and back."""

from collections.abc import AsyncGenerator

from muster.api.call import Call
from muster.api.messages import SWITCHING_PROTOCOLS, HttpError, Response, Stream
from muster.api.nomad.allocations import ask_node
from muster.model.console import Output
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import CommandEnd, Duplex, Inputs, RunCommand
from muster.wire.console import decode_command, decode_inputs, encode_exit, encode_output
from muster.wire.decode import InputError


async def run_command(call: Call) -> Response:
    if call.request.messages is None:
        raise HttpError(400, "this route is a websocket; `muster alloc exec` is a client for it")
    if not (task := call.parameters.text("task")):
        raise HttpError(400, "must provide task name")
    request = RunCommand(
        allocation_id=call.subject,
        task=task,
        command=decode_command(call.parameters.text("command")),
        has_terminal=call.parameters.flag("tty"),
    )
    replies = ask_node(call, Duplex(request, _inputs(call.request.messages)))
    await anext(replies)  # A refusal comes before any reply, and can still set the status.
    return Response(SWITCHING_PROTOCOLS, {}, Stream(_messages(replies), replies))


async def _inputs(messages: Inputs) -> Inputs:
    async for message in messages:
        try:
            inputs = decode_inputs(message) if isinstance(message, bytes) else []
        except InputError as error:
            raise CallError(400, str(error)) from None
        for each in inputs:
            yield each


async def _messages(replies: Replies) -> AsyncGenerator[bytes, None]:
    async for reply in replies:
        if isinstance(reply, Output):
            yield encode_output(reply)
        elif isinstance(reply, CommandEnd):
            yield encode_exit(reply.exit)
