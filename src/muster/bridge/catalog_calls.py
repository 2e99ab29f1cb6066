"""The publisher's reads and writes, in Consul's JSON. All raise ConsulError."""

from collections.abc import Collection
from urllib.parse import quote

from msgspec import Struct, field

from muster.bridge.comparison import Holding, Step
from muster.bridge.consul import CONSISTENT, Consul, ConsulError
from muster.bridge.publication import CHECK_PREFIX, Listing, Stand
from muster.model.bridge_marks import is_own_node
from muster.model.entry import Offer, TaggedAddress, Weights
from muster.wire.consul.entries import Document, offer_to_wire


class _Node(Struct, rename="pascal"):
    node: str
    address: str = ""
    meta: dict[str, str] | None = None

    @property
    def stand(self) -> Stand:
        return Stand(self.node.lower(), self.address, self.meta or {})


class _Service(Struct, rename="pascal"):
    id: str = field(name="ID")
    service: str = ""
    tags: tuple[str, ...] | None = None
    address: str = ""
    port: int = 0
    meta: dict[str, str] | None = None
    weights: Weights | None = None
    tagged_addresses: dict[str, TaggedAddress] | None = None
    enable_tag_override: bool = False

    @property
    def offer(self) -> Offer:
        return Offer(
            id=self.id,
            name=self.service,
            tags=self.tags or (),
            address=self.address,
            port=self.port,
            meta=self.meta or {},
            weights=self.weights or Weights(),
            tagged_addresses=self.tagged_addresses or {},
            enable_tag_override=self.enable_tag_override,
        )


class _NodeServices(Struct, rename="pascal"):
    node: _Node
    services: dict[str, _Service] | None = None


class _Check(Struct, rename="pascal"):
    id: str = field(name="CheckID")
    service_id: str = field(name="ServiceID", default="")
    status: str = ""
    output: str = ""


class _Server(Struct, rename="pascal"):
    service_meta: dict[str, str] | None = None


async def require_real_consul(consul: Consul) -> None:
    """So that an empty answer means that nothing is there."""
    servers = (await consul.read("/v1/catalog/service/consul")).decoded(list[_Server] | None)
    if not servers:
        raise ConsulError("the token must read all nodes and services, and does not see Consul's servers")
    if any("muster_version" in (each.service_meta or {}) for each in servers):
        raise ConsulError("this is Muster's own Consul port; name the real Consul's")


async def read_stands(consul: Consul) -> list[Stand]:
    """All of Consul's nodes."""
    answer = await consul.read("/v1/catalog/nodes", CONSISTENT)
    return [each.stand for each in answer.decoded(list[_Node] | None) or ()]


async def read_own_names(consul: Consul, cluster_ids: Collection[str]) -> list[str]:
    return [each.name for each in await read_stands(consul) if is_own_node(each.name, each.meta, cluster_ids)]


async def read_holding(consul: Consul, name: str) -> Holding | None:
    """None too if the token may not see that node."""
    quoted = quote(name, safe="")
    answer = await consul.read(f"/v1/catalog/node/{quoted}", CONSISTENT)
    if (found := answer.decoded(_NodeServices | None)) is None:
        return None
    checks = (await consul.read(f"/v1/health/node/{quoted}", CONSISTENT)).decoded(list[_Check] | None) or ()
    health = {
        each.service_id: (each.status, each.output)
        for each in checks
        if each.id == CHECK_PREFIX + each.service_id
    }
    listings = {
        each.id: Listing(each.offer, *health.get(each.id, ("", "")))
        for each in (found.services or {}).values()
    }
    # One of the bridge's own that was moved to the node is no reason to keep the node.
    others = (each.id for each in checks if not (each.service_id or each.id.startswith(CHECK_PREFIX)))
    return Holding(found.node.stand, listings, frozenset(others), answer.is_filtered)


async def make(consul: Consul, step: Step) -> None:
    await consul.write(*call_for(step))


def call_for(step: Step) -> tuple[str, Document]:
    stand, listing = step.stand, step.listing
    if step.verb in ("withdraw", "remove node"):
        return "/v1/catalog/deregister", {"Node": stand.name} | ({"ServiceID": step.key} if listing else {})
    # Always with the node's marks, so that even a late write leaves nothing that cannot be found again.
    body: Document = {"Node": stand.name, "Address": stand.address, "NodeMeta": stand.meta}
    if listing:
        body["Service"] = offer_to_wire(listing.offer)
        body["Check"] = {
            "CheckID": CHECK_PREFIX + step.key,
            "Name": "Muster instance state",
            "ServiceID": step.key,
            "Status": listing.status,
            "Output": listing.output,
        }
    return "/v1/catalog/register", body
