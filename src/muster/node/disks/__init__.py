"""Passes an ephemeral disk on to the allocation that replaces its owner."""
