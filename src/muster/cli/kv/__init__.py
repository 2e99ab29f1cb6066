"""Read and write Consul's key/value store."""

EXAMPLE = "muster kv put app/port 8080\nmuster kv get -recurse app/"
