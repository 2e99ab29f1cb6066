"""Who may be at the other end of the rpc port, by the names in its certificate. They are Nomad's."""

from collections.abc import Collection

from msgspec import Struct

from muster.rpc.tls_layer import TlsTerms
from muster.rpc.transport import Certified, LinkError


def name_of(role: str, region: str) -> str:
    return f"{role}.{region}.nomad".lower()


def role_among(names: Collection[str], region: str) -> Certified:
    lowered = {name.lower() for name in names}
    if name_of("server", region) in lowered:
        return "server"
    return "client" if name_of("client", region) in lowered else ""


class MutualTls(Struct, frozen=True, kw_only=True):
    accepting: TlsTerms
    dialling: TlsTerms
    region: str
    requires_names: bool = True

    def role_of_caller(self, peer: str, names: Collection[str]) -> Certified:
        """Raises LinkError."""
        role = role_among(names, self.region)
        if self.requires_names and not role:
            wanted = f"{name_of('client', self.region)} or {name_of('server', self.region)}"
            raise LinkError(f"the certificate of {peer} is for {_listed(names)}, not for {wanted}")
        return role

    def role_of_server(self, peer: str, names: Collection[str]) -> Certified:
        """Raises LinkError. Even where no name is required, a node's certificate is never a server's."""
        role = role_among(names, self.region)
        if role == "client" or (self.requires_names and not role):
            wanted = name_of("server", self.region)
            raise LinkError(f"the certificate of {peer} is for {_listed(names)}, not for {wanted}")
        return role


def _listed(names: Collection[str]) -> str:
    return ascii(", ".join(names)[:200])[1:-1] or "no name"
