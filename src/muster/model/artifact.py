"""Something that is downloaded for a task before it starts."""

from msgspec import Struct


class Artifact(Struct, frozen=True, kw_only=True, rename="pascal"):
    getter_source: str = ""
    getter_options: dict[str, str] = {}
    getter_headers: dict[str, str] = {}
    getter_mode: str = "any"  # any, file or dir
    getter_insecure: bool = False
    relative_dest: str = ""
    chown: bool = False
