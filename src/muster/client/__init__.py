"""HTTP clients for Nomad's and Consul's APIs."""
