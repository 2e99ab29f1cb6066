"""The DNS server of every agent."""
