"""Decides what has drifted. It learns everything through a `Source`, and does no I/O of its own."""
