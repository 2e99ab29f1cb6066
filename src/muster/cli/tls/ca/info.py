"""Show a certificate authority."""

from muster.cli.command import argument, local_command
from muster.cli.errors import CommandError
from muster.cli.output import say, table


@local_command("muster tls ca info nomad-agent-ca.pem")
@argument("path", "PATH", type=str)
def command(path: str) -> None:
    from muster.cli.tls.files import description, load_certificates
    from muster.identity.certificates import is_authority, permitted_domains

    authorities = list(filter(is_authority, load_certificates(path)))
    if not authorities:
        raise CommandError(f'{path} holds no CA; "muster tls cert info" shows it')
    shown = (
        description(each) | {"Permitted DNS Domains": f"[{' '.join(permitted_domains(each))}]"}
        for each in authorities
    )
    say("\n\n".join(table(each.items()) for each in shown))
