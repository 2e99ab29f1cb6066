"""Functions that read Vault's secrets."""

import json
from typing import Any
from urllib.parse import parse_qsl

from muster.model.vault_secret import Pairs, SecretRequest
from muster.template.context import Context
from muster.template.errors import DiscreetError
from muster.template.functions.function import Function, Table
from muster.template.limits import MAX_SECRET_ARGUMENT_CHARACTERS, MAX_SECRET_PATH_CHARACTERS
from muster.template.values import NilPointer, NumberText, Record, TypedMap, Value, valid_unicode

_Reply = dict[str, Any]


def _locate(text: str) -> tuple[str, Pairs]:
    if len(text) > MAX_SECRET_PATH_CHARACTERS:
        raise DiscreetError(f"the path is longer than the limit of {MAX_SECRET_PATH_CHARACTERS:,} characters")
    path, _, parameters = text.strip().partition("?")
    parts = [part for part in path.split("/") if part]
    if not parts:
        raise DiscreetError("the path is empty")
    if "." in parts or ".." in parts or not text.strip().isprintable():
        raise DiscreetError('a path cannot have a part "." or "..", or a character that does not print')
    return "/".join(parts), tuple(sorted(dict(parse_qsl(parameters)).items()))


def _arguments(texts: tuple[str, ...]) -> Pairs:
    if sum(map(len, texts)) > MAX_SECRET_ARGUMENT_CHARACTERS:
        limit = f"{MAX_SECRET_ARGUMENT_CHARACTERS:,}"
        raise DiscreetError(f"the arguments are longer than the limit of {limit} characters")
    pairs = {}
    for number, text in enumerate(texts, 2):
        name, equals, value = valid_unicode(text).partition("=")
        if equals:
            pairs[name.strip()] = value.strip()
        elif text:
            raise DiscreetError(f'argument {number} is not of the form "name=value"')
    return tuple(sorted(pairs.items()))


def _ask(context: Context, request: SecretRequest) -> _Reply | None:
    if (secret := context.ask_vault(request)) is None:
        return None
    text = secret.reply
    context.budget.spend(50 + len(text) // 32 + 2 * text.count(b","))
    reply: _Reply = json.loads(text, parse_int=NumberText, parse_float=NumberText)
    return reply


def _secret(context: Context, text: str, *arguments: str) -> Record | None:
    request = SecretRequest("write" if arguments else "read", *_locate(text), _arguments(arguments))
    if (reply := _ask(context, request)) is None:
        return None
    if not (reply["request_id"] or reply["data"] or reply["auth"]):  # A write that gives nothing back.
        return _nil("Secret")
    fields = {
        "RequestID": reply["request_id"],
        "LeaseID": reply["lease_id"],
        "LeaseDuration": int(reply["lease_duration"]),
        "Renewable": reply["renewable"],
        "Data": reply["data"] or {},
        "Warnings": reply["warnings"] or [],
        "Auth": _auth(reply["auth"]) if reply["auth"] else _nil("SecretAuth"),
        "WrapInfo": _nil("SecretWrapInfo"),
    }
    return Record("dependency.Secret", fields)


def _nil(name: str) -> Record:
    return NilPointer(f"dependency.{name}", {}, text="<nil>")


def _auth(auth: _Reply) -> Record:
    metadata = TypedMap(str)
    metadata.update(auth["metadata"] or {})
    fields = {
        "ClientToken": auth["client_token"],
        "Accessor": auth["accessor"],
        "Policies": auth["policies"] or [],
        "Metadata": metadata,
        "LeaseDuration": int(auth["lease_duration"]),
        "Renewable": auth["renewable"],
    }
    return Record("dependency.SecretAuth", fields)


def _secrets(context: Context, text: str) -> list[str]:
    reply = _ask(context, SecretRequest("list", *_locate(text)))
    return sorted(_strings(((reply or {}).get("data") or {}).get("keys")))


def _certificate(context: Context, text: str, *arguments: str) -> Record | None:
    if (reply := _ask(context, SecretRequest("write", *_locate(text), _arguments(arguments)))) is None:
        return None
    data = reply["data"] or {}
    if not isinstance(data.get("certificate"), str):
        raise DiscreetError("Vault's answer has no certificate")
    fields = {
        "Cert": _pem(data["certificate"]),
        "Key": _pem(data.get("private_key")),
        "CA": _pem(data.get("issuing_ca")),
        "CAChain": [_pem(each) for each in _strings(data.get("ca_chain"))],
    }
    alone = Record("dependency.PemEncoded", fields, is_pointer=False)
    return Record(alone.type_name, fields, is_pointer=False, methods={"Data": Function("", lambda: alone)})


def _strings(value: Value) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _pem(value: Value) -> str:
    return value.strip() + "\n" if value and isinstance(value, str) else ""


FUNCTIONS: Table = {
    "pkiCert": Function("context string string...", _certificate),
    "secret": Function("context string string...", _secret),
    "secrets": Function("context string", _secrets),
}
