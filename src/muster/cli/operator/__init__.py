"""Operate the cluster."""
