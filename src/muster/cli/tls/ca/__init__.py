"""Create or show a certificate authority."""

EXAMPLE = "muster tls ca create\nmuster tls ca info nomad-agent-ca.pem"
