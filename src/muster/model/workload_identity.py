"""A task's `identity` block."""

from msgspec import Struct, field

DEFAULT_NAME = "default"
OWN_AUDIENCE = "nomadproject.io"  # Only a token for this one opens Muster's API.


class WorkloadIdentity(Struct, frozen=True, kw_only=True, rename="pascal"):
    name: str = ""
    audience: tuple[str, ...] = ()
    env: bool = False
    file: bool = False
    filepath: str = ""
    ttl: int = field(default=0, name="TTL")  # Nanoseconds. 0 is no expiry.
    change_mode: str = ""  # restart, signal, or noop, which "" means too.
    change_signal: str = ""

    @property
    def variable(self) -> str:
        return "NOMAD_TOKEN" if self.name == DEFAULT_NAME else f"NOMAD_TOKEN_{self.name}"

    @property
    def path(self) -> str:
        """From the task's folder. As in Nomad, "/local/x" is "local/x", and no variable is filled in."""
        usual = "secrets/nomad_token" if self.name == DEFAULT_NAME else f"secrets/nomad_{self.name}.jwt"
        return self.filepath.lstrip("/") or usual


DEFAULT_IDENTITY = WorkloadIdentity(name=DEFAULT_NAME, audience=(OWN_AUDIENCE,))
