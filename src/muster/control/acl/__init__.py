"""Decisions about tokens, policies and roles. Both APIs give their orders in these terms."""
