"""The record of what the catalog has shown, and why. No decision and no instance depends on it."""
