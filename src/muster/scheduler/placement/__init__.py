"""Chooses the node for an allocation. Each stage narrows a set of nodes, so none looks at them one by one."""

from muster.scheduler.placement.placer import Placer

__all__ = ["Placer"]
