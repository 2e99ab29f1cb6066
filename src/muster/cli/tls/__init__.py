"""Make certificates for TLS."""

EXAMPLE = "muster tls ca create\nmuster tls cert create -server"
