"""What the docker driver is configured with."""

from msgspec import Struct

from muster.model.capabilities import USUAL_CAPABILITIES
from muster.text.duration import MINUTE


class TlsFiles(Struct, frozen=True, kw_only=True):
    ca: str = ""
    cert: str = ""
    key: str = ""


class DockerSettings(Struct, frozen=True, kw_only=True):
    endpoint: str = ""  # Empty for what the environment says, or else the usual socket.
    tls: TlsFiles | None = None
    infra_image: str = "registry.k8s.io/pause:3.3"
    infra_image_pull_timeout: int = 5 * MINUTE
    image_pull_timeout: int = 5 * MINUTE
    pull_activity_timeout: int = 2 * MINUTE
    auth_file: str = ""
    auth_helper: str = ""
    allow_privileged: bool = False
    allow_caps: tuple[str, ...] = USUAL_CAPABILITIES
    allow_runtimes: tuple[str, ...] = ("runc", "nvidia")
    allow_volumes: bool = False
    selinux_label: str = ""
    pids_limit: int = 0
    extra_labels: tuple[str, ...] = ()  # Patterns.
    log_driver: str = ""
    log_options: dict[str, str] = {}
    disable_log_collection: bool = False
    removes_images: bool = True
    image_delay: int = 3 * MINUTE
    removes_containers: bool = True
    removes_strays: bool = True
    stray_period: int = MINUTE
