"""What the tls commands share: reading, writing and showing certificates."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography import x509

from muster.cli.errors import CommandError
from muster.cli.local_files import display_name, read_text, write_new
from muster.identity.certificates import CertificateError, KeyPair, read_certificates

MAX_PEM_BYTES = 1024 * 1024


@contextmanager
def explained(path: str = "") -> Iterator[None]:
    try:
        yield
    except CertificateError as error:
        raise CommandError(f"{display_name(path)}: {error}" if path else str(error)) from None


def load_certificates(path: str) -> list[x509.Certificate]:
    with explained(path):
        return read_certificates(read_text(path, MAX_PEM_BYTES))


def save(pair: KeyPair, stem: str) -> tuple[str, str]:
    """Writes both files or neither, and returns the names of the certificate and the key."""
    certificate_path, key_path = f"{stem}.pem", f"{stem}-key.pem"
    for path in (certificate_path, key_path):
        if os.path.lexists(path):
            raise CommandError(f'"{path}" already exists; move it away, or work in another folder')
    write_new(key_path, pair.key_pem(), mode=0o600)
    try:
        write_new(certificate_path, pair.certificate_pem())
    except CommandError:
        Path(key_path).unlink()
        raise
    return certificate_path, key_path


def description(certificate: x509.Certificate) -> dict[str, object]:
    issuers = certificate.issuer.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return {
        "Serial Number": certificate.serial_number,
        "Issuer CN": issuers[0].value if issuers else None,
        "Common Name": certificate.subject.rfc4514_string({x509.NameOID.POSTAL_CODE: "POSTALCODE"}),
        "Expiry Date": f"{certificate.not_valid_after_utc:%Y-%m-%d %H:%M:%S} +0000 UTC",
    }
