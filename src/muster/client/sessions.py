"""An agent's own requests to other programs."""

import aiohttp


def plain_session(
    connector: aiohttp.BaseConnector, headers: dict[str, str], connect_seconds: float | None = None
) -> aiohttp.ClientSession:
    """With no cookies, compression or time limit. For TLS, pass a context: the default one trusts nobody."""
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=connect_seconds),
        headers=headers,
        skip_auto_headers=("Accept-Encoding",),
        auto_decompress=False,
    )
