"""Read and write Consul's key/value store."""
