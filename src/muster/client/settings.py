"""Where an agent is, and how to talk to it."""

from typing import NamedTuple

DEFAULT_ADDRESS = "http://127.0.0.1:4646"


class TlsSettings(NamedTuple):
    ca_cert: str = ""
    ca_path: str = ""
    client_cert: str = ""
    client_key: str = ""
    server_name: str = ""
    skip_verify: bool = False
    variable_prefix: str = "NOMAD"  # Of the variables that a message tells the user to check.


class Settings(NamedTuple):
    address: str = DEFAULT_ADDRESS
    namespace: str = ""
    region: str = ""
    token: str = ""
    http_auth: str = ""  # "user:password"
    tls: TlsSettings = TlsSettings()
    connect_timeout_seconds: float = 10
    keep_alive: bool = False  # Reads share connections, which pays when there are thousands.

    def __repr__(self) -> str:
        """The token, the password and even the address may be secret."""
        return f"Settings(namespace={self.namespace!r}, region={self.region!r}, ...)"
