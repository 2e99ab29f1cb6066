"""Make certificates for TLS."""
