"""Three servers, three etcd members and three nodes, each on a host of its own."""

from contextlib import closing, contextmanager

from tests.harness.etcd import EtcdCluster, Member
from tests.harness.hosts import Host, Hosts
from tests.harness.network import private_network
from tests.harness.programs import require
from tests.harness.servers import insist

_NUMBERS = (1, 2, 3)


class _HostedMember(Member):
    def __init__(self, cluster, host):
        super().__init__(cluster, host.name, host.address)
        self.namespace = host.namespace

    def spawn(self):
        with self.namespace.entered():
            super().spawn()


class _HostedEtcd(EtcdCluster):
    def __init__(self, folder, hosts):
        super().__init__(folder, len(hosts))
        self.members = [_HostedMember(self, host) for host in hosts]
        peers = ",".join(f"{each.name}={each.peer_url}" for each in self.members)
        self.flags.append(f"--initial-cluster={peers}")  # The last of a flag counts.


class Datacenter(Hosts):
    """Every setting is the default. Each node's config names just one server."""

    def __init__(self, folder, switch):
        super().__init__(folder, switch)
        self.etcd = _HostedEtcd(folder, [Host(self, f"etcd{n}", 100 + n, {}) for n in _NUMBERS])
        server = {"etcd": self.etcd.config()}
        self.servers = [self.add(f"server{n}", server=server) for n in _NUMBERS]
        for number, known in zip(_NUMBERS, self.servers, strict=True):
            self.add(f"node{number}", client={"servers": [known.address]})

    @property
    def nodes(self):
        return self.agents[len(self.servers) :]

    @property
    def machines(self):
        return [*self.agents, *self.etcd.members]

    def start(self):
        self.etcd.start()
        for agent in self.agents:
            agent.spawn()
        for agent in self.agents:
            insist(agent.wait_until_it_answers().api, "GET", "/v1/nodes")

    def separate(self, some, others, *, one_way=False):
        pairs = [(one, other) for one in some for other in others if other not in some]
        self._drop(pairs if one_way else [*pairs, *(pair[::-1] for pair in pairs)], None)

    def close(self):
        super().close()
        self.etcd.close()
        for member in self.etcd.members:
            member.namespace.close()


@contextmanager
def running_datacenter(folder):
    require("nft")
    with private_network() as switch, closing(Datacenter(folder, switch)) as cluster:
        cluster.start()
        yield cluster
