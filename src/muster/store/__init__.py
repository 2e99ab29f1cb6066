"""Durable storage of records."""
