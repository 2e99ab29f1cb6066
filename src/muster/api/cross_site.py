"""Keeps other sites' pages out: one that could submit a job could run any command."""

import ipaddress
import re
from functools import lru_cache

from muster.wire.decode import printable

_AUTHORITY = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]+))(?::[0-9]*)?")


def cross_site_cause(method: str, headers: dict[str, str], *, on_loopback: bool) -> str:
    """Why the request is refused, or "" if it is not."""
    host = headers.get("host", "").lower()
    # A site can point its own name at 127.0.0.1, and its pages then count as this agent's own.
    if on_loopback and host and not _is_local_name(host):
        return f'the Host "{printable(host)}" is not this agent\'s; use localhost or an IP address'
    origin = headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return f'a page from "{printable(origin)}" may not use this API'
    if method != "GET" and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        return "a page from another site may not use this API"
    return ""


@lru_cache(maxsize=64)
def _is_local_name(authority: str) -> bool:
    match = _AUTHORITY.fullmatch(authority)
    if match is None:
        return False
    name = match[1] or match[2]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in ("localhost", "localhost.")
    return True
