"""Hands the API to the node, which serves it on a socket for each task."""

from muster.api.http_api import HttpApi
from muster.node.node import LocalNode


def offer_task_api(node: LocalNode, api: HttpApi) -> None:
    """Its requests have `is_from_task`."""
