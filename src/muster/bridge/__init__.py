"""The way to a real Consul, for the time in which services run on both sides."""
