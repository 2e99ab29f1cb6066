"""Turns Nomad's and Consul's agent configs into Muster's, with a verdict for each key."""
