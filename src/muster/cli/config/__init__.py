"""Check and translate agent config files."""

EXAMPLE = "muster config check /etc/nomad.d /etc/consul.d"
