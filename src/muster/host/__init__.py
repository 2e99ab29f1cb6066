"""The clock, and what this machine has."""
