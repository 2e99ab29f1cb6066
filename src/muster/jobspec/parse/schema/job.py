"""The `job` and `group` blocks."""

from muster.hcl.errors import BadValueError
from muster.jobspec.parse.schema.fields import (
    ByLabel,
    Field,
    Json,
    Label,
    Many,
    One,
    Pairs,
    Schema,
    flag,
    maybe_duration,
    maybe_flag,
    maybe_integer,
    maybe_text,
    maybe_texts,
    text,
)
from muster.jobspec.parse.schema.placement import AFFINITIES, CONSTRAINTS, NETWORKS, SPREADS
from muster.jobspec.parse.schema.policies import (
    DISCONNECT,
    GROUP_SCALING,
    MIGRATE,
    RESCHEDULE,
    RESTART,
    UPDATE,
)
from muster.jobspec.parse.schema.service import SERVICES
from muster.jobspec.parse.schema.task import CONSUL, SECRETS, TASK, VAULT

MAX_SECRETS_PER_TASK = 100


def _hand_down(block: Json, tasks: list[Json]) -> None:
    """The API has `vault` and `secret` only on tasks."""
    vault, secrets = block.pop("vault"), block.pop("secrets") or []
    for task in tasks:
        task["Vault"] = task["Vault"] or (vault and dict(vault))
        task["Secrets"] = [*(task["Secrets"] or []), *map(dict, secrets)] or None
        if len(task["Secrets"] or []) > MAX_SECRETS_PER_TASK:
            raise BadValueError(f"a task may have at most {MAX_SECRETS_PER_TASK} secret blocks")


def _finish_periodic(periodic: Json) -> None:
    if periodic["Spec"] is not None or periodic["Specs"] is not None:
        periodic["SpecType"] = "cron"


def _finish_job(job: Json) -> None:
    label = job.pop("label")
    job["ID"] = label if job["ID"] is None else job["ID"]
    job["Name"] = label if job["Name"] is None else job["Name"]
    # A task outside any group gets a group of its own name.
    groups = [{**_UNSET_GROUP, "Name": task["Name"], "Tasks": [task]} for task in job.pop("tasks") or []]
    groups += job["TaskGroups"] or []
    job["TaskGroups"] = groups or None
    _hand_down(job, [task for group in groups for task in group["Tasks"] or []])


_VOLUME = Schema(
    Name=Label(),
    Type=text("type"),
    Source=text("source"),
    ReadOnly=flag("read_only"),
    Sticky=flag("sticky"),
    AccessMode=text("access_mode"),
    AttachmentMode=text("attachment_mode"),
    MountOptions=One("mount_options", Schema(FSType=text("fs_type"), MountFlags=maybe_texts("mount_flags"))),
    PerAlloc=flag("per_alloc"),
)
_EPHEMERAL_DISK = Schema(
    Sticky=maybe_flag("sticky"), Migrate=maybe_flag("migrate"), SizeMB=maybe_integer("size")
)
_FOR_TASKS = {"vault": One("vault", VAULT), "secrets": SECRETS}
_GROUP = Schema(
    lambda group: _hand_down(group, group["Tasks"] or []),
    Name=Label(),
    Count=maybe_integer("count"),
    Constraints=CONSTRAINTS,
    Affinities=AFFINITIES,
    Tasks=Many("task", TASK),
    Spreads=SPREADS,
    Volumes=ByLabel("volume", _VOLUME),
    RestartPolicy=One("restart", RESTART),
    Disconnect=One("disconnect", DISCONNECT),
    ReschedulePolicy=One("reschedule", RESCHEDULE),
    EphemeralDisk=One("ephemeral_disk", _EPHEMERAL_DISK),
    Update=One("update", UPDATE),
    Migrate=One("migrate", MIGRATE),
    Networks=NETWORKS,
    Meta=Pairs("meta"),
    Services=SERVICES,
    ShutdownDelay=maybe_duration("shutdown_delay"),
    StopAfterClientDisconnect=maybe_duration("stop_after_client_disconnect"),
    MaxClientDisconnect=maybe_duration("max_client_disconnect"),
    Scaling=One("scaling", GROUP_SCALING),
    Consul=One("consul", CONSUL),
    PreventRescheduleOnLost=maybe_flag("prevent_reschedule_on_lost"),
    **_FOR_TASKS,
)
_UNSET_GROUP = {key: unset for key, unset in _GROUP.unset.items() if key not in _FOR_TASKS}

_REGION = Schema(
    Name=Label(),
    Count=maybe_integer("count"),
    Datacenters=maybe_texts("datacenters"),
    NodePool=text("node_pool"),
    Meta=Pairs("meta"),
)
_STRATEGY = Schema(MaxParallel=maybe_integer("max_parallel"), OnFailure=maybe_text("on_failure"))
_PERIODIC = Schema(
    _finish_periodic,
    Enabled=maybe_flag("enabled"),
    Spec=maybe_text("cron"),
    Specs=maybe_texts("crons"),
    SpecType=Field(),
    ProhibitOverlap=maybe_flag("prohibit_overlap"),
    TimeZone=maybe_text("time_zone"),
)
_PARAMETERIZED = Schema(
    Payload=text("payload"),
    MetaRequired=maybe_texts("meta_required"),
    MetaOptional=maybe_texts("meta_optional"),
)
_UI = Schema(
    Description=text("description"), Links=Many("link", Schema(Label=text("label"), URL=text("url")))
)

JOB = Schema(
    _finish_job,
    Region=maybe_text("region"),
    Namespace=maybe_text("namespace"),
    ID=maybe_text("id"),
    Name=maybe_text("name"),
    Type=maybe_text("type"),
    Priority=maybe_integer("priority"),
    AllAtOnce=maybe_flag("all_at_once"),
    Datacenters=maybe_texts("datacenters"),
    NodePool=maybe_text("node_pool"),
    Constraints=CONSTRAINTS,
    Affinities=AFFINITIES,
    TaskGroups=Many("group", _GROUP),
    Update=One("update", UPDATE),
    Multiregion=One(
        "multiregion", Schema(Strategy=One("strategy", _STRATEGY), Regions=Many("region", _REGION))
    ),
    Spreads=SPREADS,
    Periodic=One("periodic", _PERIODIC),
    ParameterizedJob=One("parameterized", _PARAMETERIZED),
    Reschedule=One("reschedule", RESCHEDULE),
    Migrate=One("migrate", MIGRATE),
    Meta=Pairs("meta"),
    UI=One("ui", _UI),
    Stop=Field(),
    ParentID=Field(),
    Dispatched=Field(unset=False),
    DispatchIdempotencyToken=Field(),
    Payload=Field(),
    ConsulNamespace=Field(),
    VaultNamespace=Field(),
    NomadTokenID=Field(),
    Status=Field(),
    StatusDescription=Field(),
    Stable=Field(),
    Version=Field(),
    SubmitTime=Field(),
    CreateIndex=Field(),
    ModifyIndex=Field(),
    JobModifyIndex=Field(),
    VersionTag=Field(),
    label=Label(),
    tasks=Many("task", TASK),
    **_FOR_TASKS,
)
