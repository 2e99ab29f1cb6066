"""What one side of a node connection may ask the other to do, and what comes back."""

from msgspec import Struct


class RestartTasks(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    task: str = ""  # Empty for every running task.
    all_tasks: bool = False  # Also run the lifecycle tasks that have finished.


class SignalTasks(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    task: str = ""  # Empty for every running task.
    signal: str


class ListFiles(Struct, frozen=True, kw_only=True, tag=True):
    allocation_id: str
    path: str


class ForwardHttp(Struct, frozen=True, kw_only=True, tag=True):
    """A request to an agent that is no server, passed on to the server."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes


class HttpHead(Struct, frozen=True, kw_only=True, tag=True):
    status: int
    headers: dict[str, str]


FileRequest = ListFiles
NodeRequest = RestartTasks | SignalTasks | FileRequest
Request = NodeRequest | ForwardHttp
Reply = HttpHead | bytes
