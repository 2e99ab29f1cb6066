"""What an isolated task sees of the host, as the mounts that make it up."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from muster.drivers.driver import DriverError
from muster.drivers.supervisor.protocol import Layer
from muster.model.process import Mount

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "ptmx": "pts/ptmx",
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
}
# What even a root without capabilities could harm the host with, or learn about it.
_SEALED = ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs")
_MASKED = ("/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/acpi", "/proc/scsi", "/sys/firmware")
_ROOT = Path("/")


def layers_of(system: Mapping[str, str], hidden: Iterable[Path], additions: Iterable[Mount]) -> list[Layer]:
    """`system` has the host's paths to the task's, which are read-only. `additions` go on top of those."""
    binds, links = _system_folders(system)
    secrets = [path for path in map(Path.resolve, hidden) if path.exists()]
    masks, added = [], []
    left_out: dict[tuple[Path, Path], set[str]] = defaultdict(set)  # By a folder's two paths.
    for target, source in binds.items():
        for secret, seen_at in _below(source, target, secrets):
            if secret.is_dir() or secret == source:
                masks.append(_mask(seen_at, secret))
            else:  # A mount on the file itself would fall off once an editor replaces that.
                left_out[seen_at.parent, secret.parent].add(secret.name)
    for mount in additions:
        target, source = _destination(mount, links), Path(mount.source).resolve()
        added += [_layer("bind", target, source, _flags_of(mount))]
        added += [
            _mask(seen_at, secret) for secret, seen_at in _below(source, target, secrets) if secret != source
        ]
        if folder := _folder_that_lacks(target, binds):
            left_out[folder] |= set()
    masked = [Path(each["target"]) for each in masks]
    copies = {pair: names for pair, names in left_out.items() if not any(map(pair[0].is_relative_to, masked))}
    layers = [
        *(each for (target, source), names in copies.items() for each in _entries(source, target, names)),
        *(_layer("link", target, text) for target, text in links.items()),
        *(_layer("bind", target, source, "r") for target, source in binds.items()),
        *(_empty_like(source, target) for target, source in copies),
        *masks,
    ]
    return [*sorted(layers, key=_depth), *_kernel_folders(), *sorted(added, key=_depth)]


def _layer(kind: str, target: Path | str, source: Path | str = "", flags: str = "") -> Layer:
    return Layer(kind=kind, target=str(target), source=str(source), flags=flags)


def _depth(layer: Layer) -> int:
    return layer["target"].count("/")


def _system_folders(system: Mapping[str, str]) -> tuple[dict[Path, Path], dict[Path, Path]]:
    """By the task's path: what is mounted there, and the links such as /bin."""
    found = {
        Path(target): Path(source).resolve() for source, target in system.items() if Path(source).exists()
    }
    in_place = [target for target, source in found.items() if target == source]
    links = {
        target: source
        for target, source in found.items()
        if target.parent == _ROOT and target != source and any(map(source.is_relative_to, in_place))
    }
    return {target: source for target, source in found.items() if target not in links}, links


def _below(source: Path, target: Path, secrets: list[Path]) -> list[tuple[Path, Path]]:
    """The outermost ones that a mount would show, each with where."""
    shown = {each for each in secrets if each.is_relative_to(source)}
    return [(each, target / each.relative_to(source)) for each in shown if shown.isdisjoint(each.parents)]


def _mask(target: Path | str, original: Path) -> Layer:
    if original.is_dir():
        return _layer("tmpfs", target, "mode=755", "r")
    return _layer("bind", target, os.devnull, "rd")


def _destination(mount: Mount, links: dict[Path, Path]) -> Path:
    target = Path(os.path.normpath("/" + mount.destination.lstrip("/")))
    if target == _ROOT:
        raise DriverError("a volume cannot be mounted at /")
    top = _ROOT / target.parts[1]
    return links[top] / target.relative_to(top) if top in links else target


def _flags_of(mount: Mount) -> str:
    if mount.propagation == "bidirectional":
        raise DriverError('the propagation_mode "bidirectional" is for docker: no mount leaves an exec task')
    return ("r" if mount.is_read_only else "") + ("p" if mount.propagation == "host-to-task" else "")


def _folder_that_lacks(target: Path, binds: dict[Path, Path]) -> tuple[Path, Path] | None:
    """The read-only folder in which a mount point would have to be made: the task's path and the host's."""
    top = next((each for each in target.parents if each in binds), None)
    if top is None or os.path.lexists(binds[top] / target.relative_to(top)):
        return None
    inner = next((each for each in target.relative_to(top).parents if (binds[top] / each).is_dir()), Path())
    if (source := binds[top] / inner).resolve() != source:
        raise DriverError(f"cannot mount anything at {target}: {top / inner} is reached through a link")
    return top / inner, source


def _empty_like(source: Path, target: Path) -> Layer:
    found = source.stat()
    options = f"mode={stat.S_IMODE(found.st_mode):o},uid={found.st_uid},gid={found.st_gid}"
    return _layer("tmpfs", target, options, "r")


def _entries(source: Path, target: Path, but: set[str]) -> Iterator[Layer]:
    for entry in source.iterdir():
        if entry.is_symlink():
            yield _layer("link", target / entry.name, entry.readlink())
        elif entry.name not in but:
            yield _layer("bind", target / entry.name, entry, "r")


def _kernel_folders() -> list[Layer]:
    return [
        _layer("tmpfs", "/dev", "mode=755", "r"),
        *(_layer("bind", f"/dev/{name}", f"/dev/{name}", "rd") for name in _DEVICES),
        *(_layer("link", f"/dev/{name}", text) for name, text in _DEVICE_LINKS.items()),
        _layer("devpts", "/dev/pts", "ptmxmode=0666,mode=0620", "d"),
        _layer("tmpfs", "/dev/shm", "mode=1777"),
        _layer("proc", "/proc"),
        _layer("sysfs", "/sys", flags="r"),
        _layer("tmpfs", "/sys/fs/cgroup", "mode=755", "r"),
        *(_layer("seal", path) for path in _SEALED if Path(path).exists()),
        *(_mask(path, Path(path)) for path in _MASKED if Path(path).exists()),
    ]
