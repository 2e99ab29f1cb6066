"""Makes the node's networks."""

from pathlib import Path

from muster.drivers.anchors import Anchors
from muster.drivers.health import HealthBoard
from muster.node.network.cni_networks import CniNetworks
from muster.node.network.marks import Marks
from muster.node.network.networks import Networks
from muster.node.network.settings import NetworkSettings


def open_networks(
    data_folder: Path,
    settings: NetworkSettings,
    anchors: Anchors | None,
    board: HealthBoard,
) -> Networks | None:
    return CniNetworks(settings, Marks(data_folder), anchors, board)
