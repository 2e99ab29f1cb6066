import base64
import ssl
import stat
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from muster.identity.certificates import create_authority
from tests.harness.programs import require

CA = "nomad-agent-ca.pem"


@pytest.fixture
def tls(muster):
    def run(line, code=0):
        result = muster("tls", *line.split())
        assert result.code == code, result
        return result

    return run


def load(name):
    return x509.load_pem_x509_certificate(Path(name).read_bytes())


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def shake_hands(server, client, name):
    """Mutual TLS in memory, with OpenSSL's strict checks on both sides."""
    ends, there, back = [], ssl.MemoryBIO(), ssl.MemoryBIO()
    for stem, protocol in ((client, ssl.PROTOCOL_TLS_CLIENT), (server, ssl.PROTOCOL_TLS_SERVER)):
        context = ssl.SSLContext(protocol)
        context.verify_mode, context.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_X509_STRICT
        context.load_verify_locations(CA)
        context.load_cert_chain(f"{stem}.pem", f"{stem}-key.pem")
        ends.append(
            context.wrap_bio(there, back, True) if ends else context.wrap_bio(back, there, False, name)
        )
    for end in ends * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[1].getpeercert()["subjectAltName"][0][1]


@pytest.mark.parametrize("constraint", ["", "-name-constraint -additional-domain example.org"])
def test_strict_verifiers_accept_the_certificates(tls, constraint):
    tls(f"ca create {constraint}")
    tls("cert create -server -region eu -additional-dnsname *.example.org -additional-ipaddress ::1")
    tls("cert create -client")
    tls("cert create -cli")
    for name in ("server.eu.nomad", "localhost", "127.0.0.1", "::1", "a.example.org"):
        assert shake_hands("eu-server-nomad", "global-client-nomad", name) == "client.global.nomad"
    assert shake_hands("global-client-nomad", "global-cli-nomad", "localhost") == "cli.global.nomad"
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands("global-client-nomad", "global-cli-nomad", "server.global.nomad")
    with pytest.raises(ssl.SSLCertVerificationError, match="purpose"):
        shake_hands("global-cli-nomad", "global-client-nomad", "localhost")
    policy = PolicyBuilder().store(Store([load(CA)]))
    policy.build_server_verifier(x509.DNSName("localhost")).verify(load("global-client-nomad.pem"), [])
    policy.build_client_verifier().verify(load("global-cli-nomad.pem"), [])
    assert [stat.S_IMODE(path.stat().st_mode) for path in Path().glob("*-key.pem")] == [0o600] * 4


def test_flags_reach_the_certificates_and_info_shows_them(tls):
    tls("ca create -name-constraint -domain corp -days 3 -country DE -organization Zoë -common-name Top")
    shown = tls("ca info corp-agent-ca.pem").out
    assert "  CN=Top,O=Zoë,C=DE\n" in shown
    assert "Permitted DNS Domains  [corp localhost nomad]" in shown
    created = tls("cert create -client -domain corp -days 4 -additional-ipaddress 10.0.0.1")
    assert "the CA expires on" in created.err
    leaf = load("global-client-corp.pem")
    assert (leaf.not_valid_after_utc - leaf.not_valid_before_utc).days == 4
    shown = tls("cert info global-client-corp.pem").out
    assert "Issuer CN      Top\n" in shown
    assert "DNS Names      [client.global.corp localhost]\nIP Addresses   [10.0.0.1 127.0.0.1]" in shown


@pytest.mark.parametrize("key", ["rsa:2048", "ed25519"])
def test_it_signs_with_the_ca_of_another_program(tls, key):
    line = f"req -x509 -newkey {key} -nodes -subj /CN=other -addext keyUsage=keyCertSign -out {CA} -keyout k"
    subprocess.run([require("openssl"), *line.split()], check=True, capture_output=True)
    tls("cert create -server -key k")
    assert shake_hands("global-server-nomad", "global-server-nomad", "localhost") == "server.global.nomad"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ca create", f'"{CA}" already exists'),
        ("cert create -cli", '"global-cli-nomad.pem" already exists'),
        ("cert create -client", '"global-client-nomad-key.pem" already exists'),
        ("cert create", "one of -server"),
        ("cert create -server -cli", "one of -server"),
        ("cert create -server -days 0", "-days"),
        ("cert create -server -region ../up", "cannot be part of a DNS name"),
        (f"cert create -server -region {'r' * 60}", "not 1 to 64 bytes"),
        ("cert create -server -additional-ipaddress 1.2.3", "IPv4 or IPv6"),
        ("cert create -server -additional-dnsname é.nomad", "not a DNS name"),
        ("cert create -server -additional-dnsname notnomad", 'and not "notnomad"'),
        ("cert create -server -key global-cli-nomad-key.pem", "does not belong"),
        ("cert create -server -key global-cli-nomad-key.pem -ca global-cli-nomad.pem", "is no CA"),
        (f"cert create -server -key {CA}", f"{CA}: it holds no unencrypted private key"),
        ("cert create -server -ca old.pem -key old-key.pem", "the CA expired on 2001-01-02"),
        ("cert create -server -domain other", "cannot read other-agent-ca.pem"),
        ("cert info nomad-agent-ca-key.pem", "no valid certificate"),
        ("ca info global-cli-nomad.pem", "holds no CA"),
        ("ca create -domain other", "go with -name-constraint"),
        ("ca create -name-constraint -domain other -country Spain", "two letters"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(tls, line, message):
    tls("ca create -name-constraint")
    tls("cert create -cli")
    Path("global-client-nomad-key.pem").write_text("mine")
    old = create_authority({}, datetime(2001, 1, 1, tzinfo=UTC), timedelta(days=1))
    Path("old.pem").write_text(old.certificate_pem())
    Path("old-key.pem").write_text(old.key_pem())
    before = files()
    assert message in tls(line, code=1).err
    assert files() == before


def test_each_root_key_is_32_new_bytes(muster):
    first, second = (muster("operator", "root", "keygen").out for _ in range(2))
    assert len(base64.b64decode(first.removesuffix("\n"), validate=True)) == 32
    assert first != second
