"""Create, show and revoke tokens."""
