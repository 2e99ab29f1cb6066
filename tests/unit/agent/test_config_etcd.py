import json
import sys
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from muster.agent.config.loader import load_config
from muster.agent.config.settings import ConfigError
from muster.store.etcd.opening import open_etcd
from muster.store.etcd.settings import EtcdSettings
from muster.store.store import StoreError
from tests.harness.certificates import Authority

PLAIN, TLS = 'endpoints = ["http://a"]\n', 'endpoints = ["https://a"]\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Authority(tmp_path).issue("client")
    Authority(tmp_path, "other-ca").issue("other")
    key = serialization.load_pem_private_key(Path("client-key.pem").read_bytes(), None)
    locked = serialization.BestAvailableEncryption(b"x")
    Path("locked.pem").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    )
    Path("password").write_bytes("\ufeff hunter2é\r\n".encode())
    Path("empty").touch()

    def load(etcd, beside="", **arguments):
        Path("a.hcl").write_text(
            f'data_dir = "/d"\nserver {{\nenabled = true\netcd {{\n{etcd}\n}}\n{beside}\n}}'
        )
        return load_config(["a.hcl"], **arguments)

    return load


def test_every_key_is_read_and_the_password_is_not_shown(load):
    config, warnings = load("""
        endpoints = ["HTTPS://a.test/", " https://[fd00::1]:1", "https://a.test:2379"]
        prefix = "/é/x/"
        ca_file = "ca.pem"
        cert_file = "client.pem"
        key_file = "client-key.pem"
        username = "muster"
        password_file = "password"
        compact = false
    """)
    assert config.server.etcd == EtcdSettings(
        endpoints=("https://a.test:2379", "https://[fd00::1]:1"),
        prefix="/é/x",
        ca_file="ca.pem",
        cert_file="client.pem",
        key_file="client-key.pem",
        username="muster",
        password=" hunter2é",
        compact=False,
    )
    assert "hunter2" not in repr(config)
    (warning,) = warnings
    assert "server.etcd is on other hosts, but this server advertises 127.0.0.1" in warning
    assert not load('endpoints = ["http://localhost", "http://[::1]"]')[1]


def test_the_keys_for_joining_warn_once(load):
    config, warnings = load(
        PLAIN,
        'bootstrap_expect = 3\nserver_join { retry_join = ["b"] }',
        overrides={"bind_addr": "10.0.0.1", "acl": {"enabled": False}},
    )
    assert config.server.etcd == EtcdSettings(endpoints=("http://a:2379",), prefix="/muster", compact=True)
    assert sorted(warnings) == [
        "a.hcl:8:1: server.bootstrap_expect has no effect with etcd: any one server can lead",
        "a.hcl:9:15: server.server_join.retry_join has no effect in Muster",
    ]


@pytest.mark.parametrize(
    ("etcd", "message"),
    [
        ("", "4:1: server.etcd needs endpoints"),
        ("endpoints = []", "server.etcd needs endpoints"),
        ('endpoints = "http://a"', "5:1: server.etcd.endpoints must be a list"),
        ('endpoint = ["http://a"]', 'Did you mean "endpoints"?'),
        ('endpoints = ["a:2379"]', '"a:2379" must start with http:// or https://'),
        ('endpoints = ["unix:///a"]', "must start with http:// or https://"),
        ('endpoints = ["http://a,http://b"]', "is several endpoints"),
        ('endpoints = ["http://a/v3"]', "is not an address"),
        ('endpoints = ["http://0.0.0.0"]', "is not the address of a member"),
        ('endpoints = ["http://u:hunter2@a"]', "holds no credentials"),
        ('endpoints = ["http://a", "https://b"]', "mixes http:// and https://"),
        (f"endpoints = {json.dumps([f'http://a:{port}' for port in range(1, 18)])}", "more than 16"),
        (PLAIN + 'prefix = "/"', "prefix must be a name"),
        (PLAIN + 'ca_file = "ca.pem"', "ca_file would not be used"),
        (TLS + 'ca_file = "gone"', "gone cannot be read: No such file"),
        (TLS + 'ca_file = "empty"', "empty holds no PEM certificate"),
        (TLS + 'cert_file = "client.pem"', "cert_file needs key_file too"),
        (TLS + 'key_file = "client-key.pem"', "key_file needs cert_file too"),
        (
            TLS + 'cert_file = "client.pem"\nkey_file = "other-key.pem"',
            "does not hold the PEM key of client.pem",
        ),
        (TLS + 'cert_file = "client.pem"\nkey_file = "locked.pem"', "needs a passphrase"),
        (PLAIN + 'username = "u"', "username needs password or password_file too"),
        (PLAIN + 'password = "hunter2"', "password needs username too"),
        (PLAIN + "password = 007", "password must be a string, in quotes"),
        (PLAIN + "password = hunter2", "a.hcl:6:"),
        (PLAIN + 'password = "hunter2', "a.hcl:6:"),
        (PLAIN + 'password "hunter2"', "a.hcl:6:"),
        (PLAIN + 'password = "hunter2"\npassword_file = "password"', "cannot be set together with password"),
        (PLAIN + 'username = "u"\npassword_file = "empty"', "must hold the password as its only line"),
        (PLAIN + 'username = "u"\npassword_file = "ca.pem"', "must hold the password as its only line"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named_without_the_password(load, etcd, message):
    with pytest.raises(ConfigError) as raised:
        load(etcd)
    assert message in str(raised.value) and "hunter2" not in str(raised.value)


def test_it_is_refused_with_dev_or_without_the_rpc_port(load):
    with pytest.raises(ConfigError, match="etcd cannot be used with -dev"):
        load(PLAIN, dev=True)
    with pytest.raises(ConfigError, match="rpc cannot be -1 on a server"):
        load(PLAIN, overrides={"ports": {"rpc": -1}})


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "muster.store.etcd.client", raising=False)
    monkeypatch.setitem(sys.modules, "grpc", None)
    with pytest.raises(StoreError, match=r"Install Muster again .* with \[etcd\]"):
        open_etcd(EtcdSettings(endpoints=("http://a:1",)), time.monotonic_ns)
