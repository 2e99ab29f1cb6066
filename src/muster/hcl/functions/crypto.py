"""Hashes, UUIDs and RSA."""

import hashlib
import uuid

from muster.hcl.errors import BadValueError, quote
from muster.hcl.functions.encoding import decode_base64, decode_utf8, encode_base64
from muster.hcl.functions.library import Function
from muster.hcl.scope import Context
from muster.hcl.values import to_integer, to_string

MAX_BCRYPT_COST = 14
MAX_BCRYPT_BYTES = 72
MAX_PRIVATE_KEY_CHARACTERS = 7000  # A key of 8192 bits.
_LEAST_BCRYPT_COST = 4
_DEFAULT_BCRYPT_COST = 10
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
_TO_BCRYPT_ALPHABET = str.maketrans(_LETTERS + "+/", "./" + _LETTERS, "=")
_NAMESPACES = {
    "dns": uuid.NAMESPACE_DNS,
    "url": uuid.NAMESPACE_URL,
    "oid": uuid.NAMESPACE_OID,
    "x500": uuid.NAMESPACE_X500,
}


def _hash(algorithm: str) -> Function:
    return Function(
        lambda text: hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest(), to_string
    )


def _random(context: Context, count: int) -> bytes:
    if context.random_bytes is None:
        raise BadValueError("functions that need randomness cannot be used here")
    return context.random_bytes(count)


def _uuidv5(namespace: str, name: str) -> str:
    try:
        return str(uuid.uuid5(_NAMESPACES.get(namespace) or uuid.UUID(namespace), name))
    except ValueError:
        raise BadValueError(f"{quote(namespace)} is not dns, url, oid, x500 or a UUID") from None


def _bcrypt(context: Context, password: str, cost: int = _DEFAULT_BCRYPT_COST) -> str:
    import bcrypt

    if cost > MAX_BCRYPT_COST:
        raise BadValueError(f"the cost may be at most {MAX_BCRYPT_COST}")
    if len(password.encode()) > MAX_BCRYPT_BYTES:
        raise BadValueError(f"the text may have at most {MAX_BCRYPT_BYTES} bytes")
    cost = cost if cost >= _LEAST_BCRYPT_COST else _DEFAULT_BCRYPT_COST
    context.spend(50 << cost)
    salt = encode_base64(_random(context, 16)).translate(_TO_BCRYPT_ALPHABET)
    return bcrypt.hashpw(password.encode(), f"$2a${cost:02}${salt}".encode()).decode()


def _rsadecrypt(context: Context, ciphertext: str, private_key: str) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import padding, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    if len(private_key) > MAX_PRIVATE_KEY_CHARACTERS:
        raise BadValueError(f"the key may have at most {MAX_PRIVATE_KEY_CHARACTERS} characters")
    context.spend(len(private_key) ** 2 // 50)
    try:
        key = load_pem_private_key(private_key.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise BadValueError("the key must be an RSA private key in PEM form, with no passphrase")
    encrypted = decode_base64(ciphertext)
    try:
        decrypted = key.decrypt(encrypted, padding.PKCS1v15())
    except ValueError:
        raise BadValueError("the text was not encrypted for this key") from None
    return decode_utf8(decrypted, "the result")


FUNCTIONS = {
    "bcrypt": Function(_bcrypt, to_string, more=to_integer, most=2, takes_context=True),
    "md5": _hash("md5"),
    "rsadecrypt": Function(_rsadecrypt, to_string, to_string, takes_context=True),
    "sha1": _hash("sha1"),
    "sha256": _hash("sha256"),
    "sha512": _hash("sha512"),
    "uuidv4": Function(
        lambda context: str(uuid.UUID(bytes=_random(context, 16), version=4)), takes_context=True
    ),
    "uuidv5": Function(_uuidv5, to_string, to_string),
}
