"""Finds the token in a request. Either API's way of sending one works on both."""

from msgspec.structs import replace

from muster.api.messages import HttpError, Request
from muster.api.parameters import Parameters

MAX_TOKEN_CHARACTERS = 8192


def with_credentials(request: Request, parameters: Parameters, *, is_closed: bool) -> Request:
    headers = request.headers
    scheme, _, rest = headers.get("authorization", "").partition(" ")
    token = (
        headers.get("x-nomad-token")
        or headers.get("x-consul-token")
        or (rest if scheme.lower() == "bearer" else "")
        or parameters.text("token")
    ).strip()
    if request.is_forwarded or not (is_closed or token):
        return request
    if len(token) > MAX_TOKEN_CHARACTERS or not token.isascii():
        raise HttpError(400, f"a token has at most {MAX_TOKEN_CHARACTERS} characters, all of them ASCII")
    return replace(request, token=token, is_guarded=is_closed)
