"""Certificate authorities that last for one test."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def client_context(ca_file, cert_file=None, key_file=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)
    if cert_file:
        context.load_cert_chain(cert_file, key_file)
    return context


class Authority:
    def __init__(self, folder, name="ca"):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, addresses=("127.0.0.1",), names=(), days=(-1, 1)):
        """The paths of a certificate and of its key. It is valid between `days` from now."""
        key, key_file = ec.generate_private_key(ec.SECP256R1()), self._folder / f"{name}-key.pem"
        key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        subjects = [
            *(x509.IPAddress(ipaddress.ip_address(each)) for each in addresses),
            *map(x509.DNSName, names),
        ]
        return self._sign(name, key, x509.SubjectAlternativeName(subjects), days), str(key_file)

    def _sign(self, name, key, extension, days=(-1, 1)):
        now, path = datetime.now(UTC), self._folder / f"{name}.pem"
        certificate = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now + timedelta(days=days[0]),
            not_valid_after=now + timedelta(days=days[1]),
        ).add_extension(extension, critical=False)
        path.write_bytes(certificate.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM))
        return str(path)
