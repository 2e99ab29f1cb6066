"""Where etcd is, and how to be let in."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class EtcdSettings:
    endpoints: tuple[str, ...]  # "http://host:port", or all of them "https://host:port".
    prefix: str = "/muster"  # Without a "/" at its end.
    ca_file: str = ""  # Empty for the system's authorities.
    cert_file: str = ""
    key_file: str = ""
    username: str = ""
    password: str = field(default="", repr=False)
    compact: bool = True  # Drop etcd's history, which is that of its other users too.
