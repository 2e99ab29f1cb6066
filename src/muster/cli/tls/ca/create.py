"""Create a certificate authority."""

from datetime import UTC, datetime, timedelta

import click

from muster.cli.command import local_command, option, switch
from muster.cli.output import say
from muster.cli.tls.options import DEFAULT_DOMAIN, days_option, domain_option


@local_command("muster tls ca create\nmuster tls cert create -server")
@days_option(1825)
@switch("-name-constraint", "Let it sign only names under nomad, localhost and the domains below.")
@domain_option("With -name-constraint, the cluster's domain; by default nomad.")
@option("-additional-domain", "DOMAIN", "With -name-constraint, one more. May be repeated.", multiple=True)
@option("-common-name", "TEXT", "Its name; by default Muster Agent CA and a random number.")
@option("-country", "CODE", "The country in its subject, in two letters.")
@option("-province", "TEXT", "The state or province in its subject.")
@option("-locality", "TEXT", "The town in its subject.")
@option("-street-address", "TEXT", "The street in its subject.")
@option("-postal-code", "TEXT", "The postal code in its subject.")
@option("-organization", "TEXT", "The organization in its subject.")
@option("-organizational-unit", "TEXT", "The department in its subject.")
def command(
    days: int, name_constraint: bool, domain: str, additional_domain: tuple[str, ...], **subject: str | None
) -> None:
    """It writes DOMAIN-agent-ca.pem and DOMAIN-agent-ca-key.pem, and overwrites neither.

    Every agent needs the first. Keep the key away from them: it is needed only to create certificates.
    """
    from muster.cli.tls.files import explained, save
    from muster.identity.certificates import create_authority

    if not name_constraint and (domain != DEFAULT_DOMAIN or additional_domain):
        raise click.UsageError("-domain and -additional-domain go with -name-constraint.")
    permitted = [domain, "localhost", DEFAULT_DOMAIN, *additional_domain] if name_constraint else []
    given = {field: value for field, value in subject.items() if value}
    with explained():
        authority = create_authority(given, datetime.now(UTC), timedelta(days=days), permitted)
    certificate_path, key_path = save(authority, f"{domain}-agent-ca")
    say(f"==> CA certificate saved to: {certificate_path}\n==> CA certificate key saved to: {key_path}")
