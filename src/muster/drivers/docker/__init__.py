"""Runs tasks as containers, through the Docker Engine's API."""
