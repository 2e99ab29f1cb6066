"""Copies what a live Nomad and Consul hold into Muster, and says what stands in the way."""
