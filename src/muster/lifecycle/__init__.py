"""A node's decisions: what is assigned and observed becomes actions and a report."""
