"""How the doctor reaches Consul: Consul's own variables, and the flags that Nomad's agent has for them."""

from typing import Any

from muster.cli.command import combined, option, switch
from muster.cli.consul_command import DEFAULT_ADDRESS, consul_settings
from muster.cli.errors import CommandError
from muster.client.settings import Settings, TlsSettings

consul_options = combined(
    switch("-consul", "Audit Consul. By default, if it is named or answers on this machine.", default=None),
    option("-consul-address", "URL", f"By default {DEFAULT_ADDRESS}.", envvar="CONSUL_HTTP_ADDR"),
    option(
        "-consul-agents",
        "URL",
        "How to reach other agents, such as https://{node}:8501 or http://{address}:8500, or none.",
    ),
    option("-consul-token", "SECRET", "Consul's ACL token.", envvar="CONSUL_HTTP_TOKEN"),
    option("-consul-token-file", "PATH", "A file that holds it.", envvar="CONSUL_HTTP_TOKEN_FILE", type=str),
    switch("-consul-ssl", "Use https.", envvar="CONSUL_HTTP_SSL"),
    switch(
        "-consul-verify-ssl", "Verify Consul's certificate.", default=True, envvar="CONSUL_HTTP_SSL_VERIFY"
    ),
    option("-consul-ca-file", "PATH", "The CA certificate to trust.", envvar="CONSUL_CACERT", type=str),
    option("-consul-ca-path", "PATH", "A folder of them.", envvar="CONSUL_CAPATH", type=str),
    option("-consul-cert-file", "PATH", "The certificate to present.", envvar="CONSUL_CLIENT_CERT", type=str),
    option("-consul-key-file", "PATH", "That certificate's key.", envvar="CONSUL_CLIENT_KEY", type=str),
    option("-consul-tls-server-name", "NAME", "The name to verify.", envvar="CONSUL_TLS_SERVER_NAME"),
)


def settings_of(given: dict[str, Any]) -> Settings:
    tls = TlsSettings(
        ca_cert=given["consul_ca_file"] or "",
        ca_path=given["consul_ca_path"] or "",
        client_cert=given["consul_cert_file"] or "",
        client_key=given["consul_key_file"] or "",
        server_name=given["consul_tls_server_name"] or "",
        skip_verify=not given["consul_verify_ssl"],
    )
    token, token_file = given["consul_token"] or "", given["consul_token_file"] or ""
    return consul_settings(given["consul_address"] or "", given["consul_ssl"], token, token_file, tls)


def agent_url(given: dict[str, Any]) -> str:
    url = str(given["consul_agents"] or "")
    names_a_host = "{address}" in url or "{node}" in url
    if url not in ("", "none") and not (url.startswith(("http://", "https://")) and names_a_host):
        raise CommandError(
            '-consul-agents takes "none", or an http or https URL with {address} or {node} in it'
        )
    return url
