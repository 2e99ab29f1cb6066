"""What a token needs to have host volumes mounted."""

from muster.api.call import Call
from muster.model.job import Group


def require_volumes(call: Call, *groups: Group) -> None:
    """As in Nomad, a `per_alloc` volume goes by its source, without an index."""
    for group in groups:
        for volume in group.volumes.values():
            least = "mount-readonly" if volume.read_only else "mount-readwrite"
            is_allowed = call.may.nomad.host_volume(volume.source, least, "mount-readwrite")
            call.require(is_allowed, f'host_volume:{least} on "{volume.source}"')
