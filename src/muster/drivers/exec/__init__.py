"""Runs tasks in namespaces of their own, under the supervisor."""
