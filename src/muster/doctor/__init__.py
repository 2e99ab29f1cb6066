"""`muster doctor`: finds and repairs drift in clusters of real Nomad and Consul."""
