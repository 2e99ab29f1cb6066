"""Bridge networks in tests. Make them only inside `private_network()`, which takes bridge and rules along."""

import shutil
from pathlib import Path

from muster.node.network.marks import Marks
from muster.node.network.namespaces import unmount
from muster.node.network.plugins import find_plugin
from muster.node.network.settings import USUAL_CNI_PATH
from tests.harness.programs import require, unavailable


def require_cni():
    """Returns the plugins' folder."""
    require("iptables")
    if plugin := find_plugin("bridge", USUAL_CNI_PATH):
        return plugin.parent
    return unavailable("the CNI plugins are not installed; `make programs` installs them")


def bridged(**ports):
    """A group's "Networks", with a dynamic port that leads to each of these numbers."""
    return [{"Mode": "bridge", "DynamicPorts": [{"Label": label, "To": to} for label, to in ports.items()]}]


def network_folder(data_folder):
    return Marks(Path(data_folder).resolve()).folder


def forget_networks(data_folder):
    """The mounts and files that an agent keeps outside its data folder, as a reboot would."""
    if (folder := network_folder(data_folder)).exists():
        for namespace in folder.glob("*/namespace"):
            unmount(namespace)
        shutil.rmtree(folder)
