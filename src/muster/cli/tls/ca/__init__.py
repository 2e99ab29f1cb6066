"""Create or show a certificate authority."""
