"""The etcd block of a server, and the keys of Nomad's that ask for several servers."""

import re
import ssl
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from muster.agent.config import Listener
from muster.agent.config_addresses import is_wildcard, split_host_port
from muster.agent.config_elsewhere import is_for_another_machine
from muster.agent.config_rules import MAX_TEXT_CHARACTERS, address_list, boolean, last, plain_name, text
from muster.agent.config_settings import Rule, Setting, Settings
from muster.store.etcd.settings import EtcdSettings
from muster.text.address import host_of, join_address
from muster.text.decoding import EncodingError, decode

ETCD_PORT = 2379
MAX_ENDPOINTS = 16
MAX_PREFIX_CHARACTERS = 256
_BLOCK = "server.etcd"
TLS_FILES = ("ca_file", "cert_file", "key_file")


def _endpoint(written: str) -> str:
    if "@" in written:
        raise ValueError("an endpoint holds no credentials; set username and password")
    scheme, separator, address = written.partition("://")
    if not separator or scheme.lower() not in ("http", "https"):
        raise ValueError(f'"{written}" must start with http:// or https://')
    if "," in address:
        raise ValueError(f'"{written}" is several endpoints; give each its own quotes')
    host, port = split_host_port(address.removesuffix("/"))
    if is_wildcard(host):
        raise ValueError(f"{host} is not the address of a member")
    return f"{scheme.lower()}://{join_address(host, port or ETCD_PORT)}"


def _prefix(setting: Setting) -> str:
    written = plain_name(setting)
    if written and not 0 < len(written.rstrip("/")) <= MAX_PREFIX_CHARACTERS:
        raise setting.error(f'must be a name of up to {MAX_PREFIX_CHARACTERS} characters, such as "/muster"')
    return written.rstrip("/")


def quoted_text(setting: Setting) -> str:
    if not isinstance(setting.value, str):  # As a number, 007 would become "7".
        raise setting.error("must be a string, in quotes")
    return text(setting)


_KEYS: dict[str, Rule] = {
    "endpoints": last(address_list(_endpoint, "https://10.0.0.1:2379")),
    "prefix": last(_prefix),
    **dict.fromkeys((*TLS_FILES, "password_file"), last(text)),
    "username": last(plain_name),
    "password": last(quoted_text),
    "compact": last(boolean),
}


def etcd_block(settings: Settings, setting: Setting) -> None:
    """Even an empty one asks for etcd, and must not leave the server on a store of its own."""
    settings.by_key.setdefault(_BLOCK, setting)
    settings.read(setting, _KEYS)


def etcd_settings(settings: Settings, dev: bool) -> EtcdSettings | None:
    if not (block := settings.first(_BLOCK)):
        _refuse_other_servers(settings)
        return None
    if dev:
        raise block.error("cannot be used with -dev, whose state is temporary")
    if expected := settings.first("server.bootstrap_expect"):
        settings.warn(expected, "has no effect with etcd: any one server can lead")
    given = {name: settings.by_key[f"{_BLOCK}.{name}"] for name in settings.below(_BLOCK)}
    if "endpoints" not in given:
        raise block.error('needs endpoints, such as ["https://10.0.0.1:2379"]')
    endpoints = tuple(dict.fromkeys(given["endpoints"].value))
    if len(endpoints) > MAX_ENDPOINTS:
        raise given["endpoints"].error(f"has more than {MAX_ENDPOINTS} members")
    if len({endpoint.partition(":")[0] for endpoint in endpoints}) > 1:
        raise given["endpoints"].error("mixes http:// and https://")
    check_tls_files(given, uses_tls=endpoints[0].startswith("https:"))
    values = {name: setting.value for name, setting in given.items() if name != "password_file"}
    values.update(endpoints=endpoints, password=_given_password(given))
    return EtcdSettings(**values)


def warn_if_unreachable(settings: Settings, etcd: EtcdSettings, rpc: Listener) -> None:
    """Unlike Nomad, an agent binds to loopback by default."""
    own = host_of(rpc.advertise) or rpc.host
    if is_loopback(own) and not all(is_loopback(urlsplit(each).hostname or "") for each in etcd.endpoints):
        settings.warn(
            settings.by_key[_BLOCK],
            f"is on other hosts, but this server advertises {own}, which their servers and nodes cannot "
            "reach: set bind_addr",
        )


def is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")


def _refuse_other_servers(settings: Settings) -> None:
    reason = (
        "needs server { etcd { endpoints = [...] } }: several servers share their state through etcd, "
        "and without it each would start a cluster of its own"
    )
    expected = settings.get("server.bootstrap_expect", 0)
    if expected > 1:
        raise settings.by_key["server.bootstrap_expect"].error(f"above 1 {reason}")
    if expected != 1 and (others := settings.first("other servers")):
        raise others.error(reason)


def check_tls_files(given: dict[str, Setting], *, uses_tls: bool) -> None:
    for name in TLS_FILES:
        if name in given and not uses_tls:
            raise given[name].error("would not be used: the endpoints start with http://, not https://")
    for name, other in (("cert_file", "key_file"), ("key_file", "cert_file")):
        if name in given and other not in given:
            raise given[name].error(f"needs {other} too")
    if not is_for_another_machine():
        _check_contents(given)


def _check_contents(given: dict[str, Setting]) -> None:
    for name in TLS_FILES:
        if name in given:
            _read(given[name])
    for name in ("ca_file", "cert_file"):
        try:
            if name in given:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(given[name].value)
        except ssl.SSLError:
            raise given[name].error(f"is wrong: {given[name].value} holds no PEM certificate") from None
    if key := given.get("key_file"):
        _check_key(key, given["cert_file"].value)


def _check_key(key: Setting, cert_file: str) -> None:
    def refuse_passphrase() -> NoReturn:
        raise key.error(f"is wrong: {key.value} needs a passphrase, which is not supported")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(cert_file, key.value, refuse_passphrase)
    except ssl.SSLError:
        raise key.error(f"is wrong: {key.value} does not hold the PEM key of {cert_file}") from None


def _given_password(given: dict[str, Setting]) -> str:
    if "password" in given and "password_file" in given:
        raise given["password_file"].error("cannot be set together with password")
    source = given.get("password") or given.get("password_file")
    if source and "username" not in given:
        raise source.error("needs username too")
    if not source and "username" in given:
        raise given["username"].error("needs password or password_file too")
    if not source or "password" in given:
        return source.value if source else ""
    return only_line(source, "password")


def only_line(source: Setting, what: str) -> str:
    """Of the file that the setting names."""
    if is_for_another_machine():
        return "stand-in"
    try:
        line = decode(_read(source), source.value).rstrip("\r\n")
    except EncodingError:
        raise source.error(f"is wrong: {source.value} is not text") from None
    if not re.fullmatch(f"[^\r\n]{{1,{MAX_TEXT_CHARACTERS}}}", line):
        raise source.error(f"is wrong: {source.value} must hold the {what} as its only line")
    return line


def _read(setting: Setting) -> bytes:
    """Enough of the file for any password."""
    try:
        with Path(setting.value).open("rb") as file:
            return file.read(8 * MAX_TEXT_CHARACTERS)
    except OSError as error:
        raise setting.error(f"is wrong: {setting.value} cannot be read: {error.strerror}") from None
