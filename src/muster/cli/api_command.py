"""Commands that talk to an agent: their shared options, and the client that those describe."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import click

from muster.cli.command import Command, Flag, as_text
from muster.cli.errors import CommandError
from muster.cli.output import warn
from muster.client.errors import ClientError, DeniedError, UnreachableError
from muster.client.http import HttpClient
from muster.client.nomad import NomadClient
from muster.client.settings import DEFAULT_ADDRESS, Settings, TlsSettings

_SHARED_OPTIONS = (
    ("-address", "URL", "NOMAD_ADDR", f"The agent's address, by default {DEFAULT_ADDRESS}."),
    ("-namespace", "NAME", "NOMAD_NAMESPACE", "The namespace, or * for all."),
    ("-region", "NAME", "NOMAD_REGION", "The region."),
    ("-token", "SECRET", "NOMAD_TOKEN", "The ACL token."),
    ("-ca-cert", "PATH", "NOMAD_CACERT", "The CA certificate to trust."),
    ("-ca-path", "PATH", "NOMAD_CAPATH", "A folder of CA certificates to trust."),
    ("-client-cert", "PATH", "NOMAD_CLIENT_CERT", "The certificate to present."),
    ("-client-key", "PATH", "NOMAD_CLIENT_KEY", "That certificate's key."),
    ("-tls-server-name", "NAME", "NOMAD_TLS_SERVER_NAME", "The name to verify."),
    ("-tls-skip-verify", "", "NOMAD_SKIP_VERIFY", "Trust any certificate."),
    ("-no-color", "", "", "Never use color."),
    ("-force-color", "", "", "Use color even when the output is not a terminal."),
)


class ApiCommand(Command):
    """Its function takes the client as its first argument."""

    shared_options: tuple[tuple[str, str, str, str], ...] = _SHARED_OPTIONS
    omitted_options: tuple[str, ...] = ()
    address_hint = "NOMAD_ADDR or -address"
    token_hint = "NOMAD_TOKEN or -token"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._shared = [
            Flag([flag], metavar=metavar, envvar=variable or None, help=help, type=str if metavar else bool)
            for flag, metavar, variable, help in self.shared_options
            if flag not in self.omitted_options
        ]
        self.params += self._shared

    def client(self, shared: dict[str, Any]) -> HttpClient:
        warn_once = cache(lambda reason: warn(f"this answer may be out of date: {reason}"))
        return NomadClient(_settings(shared), on_stale=warn_once, on_filtered=filter_warning())

    def invoke(self, ctx: click.Context) -> Any:
        shared = {flag.opts[0]: ctx.params.pop(str(flag.name)) or "" for flag in self._shared}
        if shared.get("-no-color") or os.environ.get("NOMAD_CLI_NO_COLOR"):
            ctx.color = False
        elif shared.get("-force-color") or os.environ.get("NOMAD_CLI_FORCE_COLOR"):
            ctx.color = True
        client = self.client(shared)
        assert self.callback
        try:
            return self.callback(client, **ctx.params)
        except UnreachableError as error:
            raise CommandError(
                f'{error}\nStart one with "muster agent -dev", or point {self.address_hint} at yours.'
            ) from None
        except DeniedError as error:
            advice = "Give another token" if client.settings.token.strip() else "No token was sent. Give one"
            raise CommandError(f"{error}\n{advice} with {self.token_hint}.") from None
        except ClientError as error:
            raise CommandError(str(error)) from None
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            # Answers are used as plain JSON, since checking them against a schema would double the run time.
            if os.environ.get("MUSTER_DEBUG"):
                raise
            raise CommandError(
                f"cannot make sense of the answer ({type(error).__name__}: {error}). If the address is "
                "that of a Muster or Nomad agent, this is a bug: MUSTER_DEBUG=1 shows where."
            ) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [flag for flag in self.params if isinstance(flag, Flag) and flag not in self._shared]
        for title, flags in (("Options", own), ("General options", self._shared)):
            if flags:
                with formatter.section(title):
                    formatter.write_dl([flag.get_help_record(ctx) for flag in flags])


def api_command(example: str, error_code: int = 1) -> Callable[[Callable[..., int | None]], ApiCommand]:
    return click.command(cls=ApiCommand, example=example, error_code=error_code)


def filter_warning() -> Callable[[], None]:
    """It warns once, however often it is called."""
    return cache(lambda: warn("results are filtered by ACLs: what your token may not see is left out"))


def _settings(shared: dict[str, Any]) -> Settings:
    return Settings(
        address=shared["-address"].strip() or DEFAULT_ADDRESS,
        namespace=as_text(shared.get("-namespace", "")),
        region=as_text(shared.get("-region", "")),
        token=shared["-token"],
        http_auth=os.environ.get("NOMAD_HTTP_AUTH", ""),
        tls=TlsSettings(
            ca_cert=shared["-ca-cert"],
            ca_path=shared["-ca-path"],
            client_cert=shared["-client-cert"],
            client_key=shared["-client-key"],
            server_name=shared["-tls-server-name"],
            skip_verify=bool(shared["-tls-skip-verify"]),
        ),
    )
