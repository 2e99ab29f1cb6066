"""What one side of a node connection may ask the other to do, and what comes back."""

from collections.abc import AsyncIterator
from typing import Literal

from msgspec import Struct

from muster.model.access import Standing
from muster.model.confidential import Confidential
from muster.model.console import Output, TerminalSize
from muster.model.node_meta import NodeMeta
from muster.model.process import Exit
from muster.model.usage import AllocationUsage, HostUsage


class RestartTasks(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    task: str = ""  # Empty for every running task.
    all_tasks: bool = False  # Also run the lifecycle tasks that have finished.


class SignalTasks(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    task: str = ""  # Empty for every running task.
    signal: str


class RunCommand(Struct, frozen=True, kw_only=True, tag=True):
    """Its inputs are the terminal's sizes and standard input, which empty bytes end."""

    allocation_id: str
    task: str
    command: list[str]
    has_terminal: bool


class MeasureAllocation(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str


class MeasureHost(Struct, frozen=True, tag=True):
    pass


class ReadMeta(Struct, frozen=True, tag=True):
    pass


class ChangeMeta(Struct, frozen=True, tag=True):
    changes: dict[str, str | None]  # None unsets a key.


class CollectFolders(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str = ""  # Empty for every allocation that has ended.


class ListFiles(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    path: str


class StatFile(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    path: str


class ReadFile(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    path: str
    offset: int = 0
    from_end: bool = False  # The offset counts back from the end.
    limit: int = 0  # Bytes; 0 is no limit.
    follow: bool = False


class ReadLogs(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    task: str
    stream: Literal["stdout", "stderr"]
    offset: int = 0  # Into all the rotated files that are left, taken as one.
    from_end: bool = False
    follow: bool = False


class ForwardHttp(Confidential, frozen=True, kw_only=True, tag=True):
    """A request to an agent that is no server, passed on to the server. Also a server's for a node's log.

    A websocket has the client's messages as its inputs, and each reply after the head is one message.
    """

    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    streamed_bytes: int = 0  # The size of a large body, which comes as inputs instead.
    face: Literal["nomad", "consul"] = "nomad"
    # As in the API's Request. None of them gives a node more than the token does.
    token: str = ""
    client: str = ""
    is_guarded: bool = False
    is_from_task: bool = False


class ResolveToken(Confidential, frozen=True, tag=True):
    """The one reply is its Standing. There is none if it is not valid."""

    secret: str


class FindDisks(Struct, frozen=True, tag=True):
    """A node asks whose ephemeral disk one of its allocations may have. The one reply is Forebears."""

    heir_id: str


class Forebears(Struct, frozen=True, tag=True):
    allocation_ids: list[str]  # The latest first.


class FetchDisk(Struct, frozen=True, kw_only=True, tag=True):
    """The server answers with the replies to a SendDisk."""

    heir_id: str
    source_id: str


class SendDisk(Struct, frozen=True, kw_only=True, tag=True):
    """The replies are the chunks of node/disks/stream.py."""

    allocation_id: str
    tasks: list[str]


class HttpHead(Struct, frozen=True, kw_only=True, tag=True):
    status: int
    headers: dict[str, str]


class Accepted(Struct, frozen=True, tag=True):
    """The first reply to RunCommand."""


class CommandEnd(Struct, frozen=True, tag=True):
    """The last reply to RunCommand."""

    exit: Exit


class FileInfo(Struct, frozen=True, kw_only=True):
    name: str
    mode: int  # As in stat(2).
    size: int
    modify_time: int
    content_type: str = ""  # Only for StatFile.


class FileInfos(Struct, frozen=True, tag=True):
    """The one reply to ListFiles or StatFile."""

    files: list[FileInfo]


class FileChunk(Struct, frozen=True, kw_only=True, tag=True):
    """A reply to ReadFile or ReadLogs. One with neither data nor an event says that the read goes on."""

    path: str = ""
    end_offset: int = 0
    data: bytes = b""
    event: Literal["", "file deleted", "file truncated"] = ""


FileRequest = ListFiles | StatFile | ReadFile | ReadLogs
AllocationRequest = RestartTasks | SignalTasks | RunCommand | MeasureAllocation | FileRequest
MachineRequest = MeasureHost | ReadMeta | ChangeMeta | CollectFolders
PlainRequest = (
    AllocationRequest | MachineRequest | ForwardHttp | ResolveToken | FindDisks | FetchDisk | SendDisk
)
Reply = (
    HttpHead
    | FileInfos
    | FileChunk
    | Accepted
    | Output
    | CommandEnd
    | HostUsage
    | AllocationUsage
    | NodeMeta
    | Standing
    | Forebears
    | bytes
)
Input = TerminalSize | bytes
Inputs = AsyncIterator[Input]


class Duplex(Struct, frozen=True):
    """A request whose caller goes on sending, no faster than the callee reads."""

    request: PlainRequest
    inputs: Inputs


NodeRequest = AllocationRequest | MachineRequest | ForwardHttp | Duplex
ServerRequest = ForwardHttp | ResolveToken | Duplex
Request = PlainRequest | Duplex
