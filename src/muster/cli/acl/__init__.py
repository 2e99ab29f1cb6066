"""Manage tokens, and the policies and roles that say what they may do."""
