"""Show a certificate."""

from muster.cli.command import argument, local_command
from muster.cli.output import say, table


@local_command("muster tls cert info global-server-nomad.pem")
@argument("path", "PATH", type=str)
def command(path: str) -> None:
    """Of a chain, it shows the first."""
    from cryptography.x509 import DNSName, IPAddress

    from muster.cli.tls.files import description, load_certificates
    from muster.identity.certificates import alternative_names

    certificate = load_certificates(path)[0]
    names = {
        "DNS Names": f"[{' '.join(alternative_names(certificate, DNSName))}]",
        "IP Addresses": f"[{' '.join(alternative_names(certificate, IPAddress))}]",
    }
    say(table((description(certificate) | names).items()))
