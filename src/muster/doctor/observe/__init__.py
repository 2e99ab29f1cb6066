"""Answers the questions of a diagnosis, from the network or from a saved file."""
