"""Base64, base32 and digests."""

import base64
import hashlib
import hmac
import re
import zlib

from muster.template.errors import EvaluationError
from muster.template.functions.function import Function, Table
from muster.template.limits import Budget
from muster.template.values import from_bytes, to_bytes


def _base64_decoder(last_two: str) -> Function:
    def decode(text: str) -> str:
        text = text.replace("\r", "").replace("\n", "")
        if len(text) % 4 or not re.fullmatch(f"[A-Za-z0-9{re.escape(last_two)}]*+={{0,2}}", text):
            raise EvaluationError("the text is not valid base64")
        return from_bytes(base64.b64decode(text, last_two.encode()))

    return Function("string", decode)


def _base32_encode(budget: Budget, text: str) -> str:
    budget.spend(len(content := to_bytes(text)) // 4)
    return base64.b32encode(content).decode()


def _base32_decode(budget: Budget, text: str) -> str:
    budget.spend(len(text) // 4)
    try:
        return from_bytes(base64.b32decode(text))
    except ValueError:
        raise EvaluationError("the text is not valid base32") from None


def _digest(algorithm: str) -> Function:
    return Function(
        "string", lambda text: hashlib.new(algorithm, to_bytes(text), usedforsecurity=False).hexdigest()
    )


_BASE64_ENCODE = Function("string", lambda text: base64.b64encode(to_bytes(text)).decode())

FUNCTIONS: Table = {
    "base64Decode": _base64_decoder("+/"),
    "base64Encode": _BASE64_ENCODE,
    "base64URLDecode": _base64_decoder("-_"),
    "base64URLEncode": Function("string", lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode()),
    "hmacSHA256Hex": Function(
        "string string", lambda message, key: hmac.digest(to_bytes(key), to_bytes(message), "sha256").hex()
    ),
    "md5sum": _digest("md5"),
    "sha256Hex": _digest("sha256"),
    "sprig_adler32sum": Function("string", lambda text: str(zlib.adler32(to_bytes(text)))),
    "sprig_b32dec": Function("budget string", _base32_decode),
    "sprig_b32enc": Function("budget string", _base32_encode),
    "sprig_b64dec": _base64_decoder("+/"),
    "sprig_b64enc": _BASE64_ENCODE,
    "sprig_sha1sum": _digest("sha1"),
    "sprig_sha256sum": _digest("sha256"),
    "sprig_sha512sum": _digest("sha512"),
}
