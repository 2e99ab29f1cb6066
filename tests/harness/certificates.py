"""Certificate authorities that last for one test."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Authority:
    def __init__(self, folder, name="ca"):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, addresses=("127.0.0.1",)):
        """The paths of a certificate and of its key."""
        key, key_file = ec.generate_private_key(ec.SECP256R1()), self._folder / f"{name}-key.pem"
        key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        names = x509.SubjectAlternativeName(x509.IPAddress(ipaddress.ip_address(each)) for each in addresses)
        return self._sign(name, key, names), str(key_file)

    def _sign(self, name, key, extension):
        now, path = datetime.now(UTC), self._folder / f"{name}.pem"
        certificate = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={self._name}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        ).add_extension(extension, critical=False)
        path.write_bytes(certificate.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM))
        return str(path)
