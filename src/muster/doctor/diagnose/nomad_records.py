"""What the doctor reads of Nomad's answers. Nomad writes an empty list as null. Durations are nanoseconds."""

from msgspec import field

from muster.doctor.diagnose.source import Record


class Present(Record, frozen=True):
    """A block of which only the presence matters."""


class Connect(Record, frozen=True):
    sidecar_service: Present | None = None


class ConsulBlock(Record, frozen=True):
    namespace: str = ""
    cluster: str = ""
    partition: str = ""


class Service(Record, frozen=True):
    name: str
    port_label: str = ""
    provider: str = ""
    cluster: str = ""
    checks: tuple[Present, ...] | None = None
    connect: Connect | None = None


class Lifecycle(Record, frozen=True):
    hook: str = ""


class Task(Record, frozen=True):
    name: str
    services: tuple[Service, ...] | None = None
    templates: tuple[Present, ...] | None = None
    lifecycle: Lifecycle | None = None
    consul: ConsulBlock | None = None
    leader: bool = False
    kill_timeout: int = 0
    shutdown_delay: int = 0

    @property
    def is_poststop(self) -> bool:
        return self.lifecycle is not None and self.lifecycle.hook == "poststop"


class Update(Record, frozen=True):
    max_parallel: int = 0  # 0 makes no deployments.
    health_check: str = ""
    auto_revert: bool = False


class Group(Record, frozen=True):
    name: str
    tasks: tuple[Task, ...]
    count: int = 0
    services: tuple[Service, ...] | None = None
    consul: ConsulBlock | None = None
    update: Update | None = None
    shutdown_delay: int | None = None

    @property
    def owners(self) -> "list[Group | Task]":
        """Whatever can declare services."""
        return [self, *self.tasks]


class Job(Record, frozen=True):
    type: str
    task_groups: tuple[Group, ...]
    version: int = 0
    job_modify_index: int = 0
    stable: bool = False
    stop: bool = False

    def group(self, name: str) -> Group | None:
        return next((group for group in self.task_groups if group.name == name), None)


class JobStub(Record, frozen=True):
    id: str
    namespace: str
    status: str


class Deployment(Record, frozen=True):
    status: str


class CheckResult(Record, frozen=True):
    status: str


class TaskStateStub(Record, frozen=True):
    state: str
    failed: bool = False


class TaskEvent(Record, frozen=True):
    type: str
    display_message: str = ""


class TaskState(TaskStateStub, frozen=True):
    restarts: int = 0
    events: tuple[TaskEvent, ...] | None = None


class _AllocationBase(Record, frozen=True):
    id: str
    namespace: str
    node_id: str
    job_id: str
    task_group: str
    desired_status: str
    client_status: str

    @property
    def is_finished(self) -> bool:
        return self.client_status in ("complete", "failed", "lost")


class AllocationStub(_AllocationBase, frozen=True):
    job_version: int = 0
    task_states: dict[str, TaskStateStub] | None = None


class Port(Record, frozen=True):
    value: int
    host_ip: str = ""


class SharedResources(Record, frozen=True):
    ports: tuple[Port, ...] | None = None


class Resources(Record, frozen=True):
    shared: SharedResources = SharedResources()


class Allocation(_AllocationBase, frozen=True):
    job: Job | None = None  # The version that it should run.
    node_name: str = ""
    create_index: int = 0
    task_states: dict[str, TaskState] | None = None
    allocated_resources: Resources | None = None

    @property
    def group(self) -> Group | None:
        return self.job.group(self.task_group) if self.job else None

    @property
    def ports(self) -> tuple[Port, ...]:
        return (self.allocated_resources or Resources()).shared.ports or ()


class NodeStub(Record, frozen=True):
    id: str
    name: str
    status: str
    version: str = ""


class NodeAttributes(Record, frozen=True):
    consul_name: str = field(default="", name="unique.consul.name")
    consul_datacenter: str = field(default="", name="consul.datacenter")


class NodeEvent(Record, frozen=True):
    message: str = ""
    create_index: int = 0


class Node(NodeStub, frozen=True):
    http_addr: str = ""
    attributes: NodeAttributes | None = None
    events: tuple[NodeEvent, ...] | None = None

    @property
    def consul(self) -> NodeAttributes:
        return self.attributes or NodeAttributes()


class ServiceName(Record, frozen=True):
    service_name: str


class ServiceNames(Record, frozen=True):
    namespace: str
    services: tuple[ServiceName, ...] | None = None


class Entry(Record, frozen=True):
    id: str
    service_name: str
    namespace: str
    node_id: str
    job_id: str
    alloc_id: str
    address: str = ""
    port: int = 0
    create_index: int = 0
    mirrored: bool = False  # Muster shows it for a real Consul, whose Nomad is not the one that is examined.


class MemberTags(Record, frozen=True):
    build: str = field(default="", name="build")
    region: str = field(default="", name="region")
    product: str = field(default="Nomad", name="product")  # Only Muster says.


class Member(Record, frozen=True):
    status: str = ""
    tags: MemberTags = MemberTags()


class Members(Record, frozen=True):
    members: tuple[Member, ...]


class Token(Record, frozen=True):
    type: str = ""


class Named(Record, frozen=True):
    name: str


class Rules(Record, frozen=True):
    namespaces: tuple[Named, ...] | None = None


class Policy(Record, frozen=True):
    rules_json: Rules | None = None
