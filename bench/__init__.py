"""Measures Muster beside real Nomad, on the same work, in one run."""
