"""Create a certificate for a server, a node or a user."""

from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address

import click

from muster.cli.command import local_command, option, switch
from muster.cli.local_files import read_text
from muster.cli.output import say, warn
from muster.cli.tls.options import days_option, domain_option, name_part

_TITLES = {"server": "Server", "client": "Client", "cli": "CLI"}


@local_command("muster tls cert create -server -additional-ipaddress 10.0.0.1\nmuster tls cert create -cli")
@switch("-server", "For a server.")
@switch("-client", "For a node.")
@switch("-cli", "For a user, or a program that calls the API.")
@option("-region", "NAME", "The agent's region; by default global.", type=name_part, default="global")
@option("-additional-dnsname", "NAME", "A name beside localhost. May be repeated.", "names", multiple=True)
@option(
    "-additional-ipaddress",
    "ADDRESS",
    "An address beside 127.0.0.1. May be repeated.",
    "addresses",
    multiple=True,
    type=ip_address,
)
@days_option(365)
@domain_option("The cluster's domain; by default nomad, which is what agents expect of each other.")
@option("-ca", "PATH", "The CA's certificate; by default DOMAIN-agent-ca.pem.", type=str)
@option("-key", "PATH", "The CA's key; by default DOMAIN-agent-ca-key.pem.", type=str)
def command(
    region: str,
    names: tuple[str, ...],
    addresses: tuple[IPv4Address | IPv6Address, ...],
    days: int,
    domain: str,
    ca: str | None,
    key: str | None,
    **roles: bool,
) -> None:
    """It writes REGION-ROLE-DOMAIN.pem and REGION-ROLE-DOMAIN-key.pem, and overwrites neither."""
    from muster.cli.tls.files import MAX_PEM_BYTES, explained, load_certificates, save
    from muster.identity.certificates import issue, read_authority

    chosen = [role for role, is_chosen in roles.items() if is_chosen]
    if len(chosen) != 1:
        raise click.UsageError("give one of -server, -client and -cli.")
    [role] = chosen
    ca, key = ca or f"{domain}-agent-ca.pem", key or f"{domain}-agent-ca-key.pem"
    certificates = load_certificates(ca)
    with explained(key):
        authority = read_authority(certificates, read_text(key, MAX_PEM_BYTES))
    name = f"{role}.{region}.{domain}"
    with explained():
        pair = issue(
            authority,
            name,
            datetime.now(UTC),
            timedelta(days=days),
            dns_names=[*names, name, "localhost"],
            addresses=addresses if role == "cli" else [*addresses, ip_address("127.0.0.1")],
            may_serve=role != "cli",
        )
    certificate_path, key_path = save(pair, f"{region}-{role}-{domain}")
    say(f"==> Using CA file {ca} and CA key {key}")
    say(f"==> {_TITLES[role]} Certificate saved to {certificate_path}")
    say(f"==> {_TITLES[role]} Certificate key saved to {key_path}")
    if (end := authority.certificate.not_valid_after_utc) < pair.certificate.not_valid_after_utc:
        warn(f"the CA expires on {end:%Y-%m-%d}, and this certificate stops working then too")
    if role == "server":
        warn("whoever holds this key can act as a server of the cluster. Put it on servers only")
