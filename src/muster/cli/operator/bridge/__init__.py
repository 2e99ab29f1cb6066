"""Look after the bridge to a real Consul."""

EXAMPLE = "muster operator bridge status"
