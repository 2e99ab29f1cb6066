"""The `task` block."""

from muster.hcl.errors import BadValueError
from muster.hcl.values import to_bool, to_string
from muster.jobspec.parse.schema.fields import (
    Argument,
    Field,
    FreeForm,
    Json,
    Label,
    Many,
    One,
    Pairs,
    Schema,
    duration,
    flag,
    maybe_duration,
    maybe_flag,
    maybe_integer,
    maybe_text,
    maybe_texts,
    required,
    text,
    to_duration,
)
from muster.jobspec.parse.schema.placement import AFFINITIES, CONSTRAINTS, RESOURCES
from muster.jobspec.parse.schema.policies import RESTART, TASK_SCALING
from muster.jobspec.parse.schema.process import IDENTITY, LOGS, VOLUME_MOUNTS
from muster.jobspec.parse.schema.service import SERVICES
from muster.text.duration import SECOND

CONSUL = Schema(Namespace=text("namespace"), Cluster=text("cluster"), Partition=text("partition"))
VAULT = Schema(
    Policies=maybe_texts("policies"),
    Role=text("role"),
    Namespace=maybe_text("namespace"),
    Cluster=text("cluster"),
    Env=Argument("env", to_bool, True),
    DisableFile=Argument("disable_file", to_bool, False),
    ChangeMode=Argument("change_mode", to_string, "restart"),
    ChangeSignal=maybe_text("change_signal"),
    AllowTokenExpiration=maybe_flag("allow_token_expiration"),
)
_SECRET = Schema(
    Name=Label(), Provider=text("provider"), Path=text("path"), Config=FreeForm("config"), Env=Pairs("env")
)
SECRETS = Many("secret", _SECRET)

_ARTIFACT = Schema(
    GetterSource=maybe_text("source"),
    GetterOptions=Pairs("options"),
    GetterHeaders=Pairs("headers"),
    GetterMode=maybe_text("mode"),
    GetterInsecure=maybe_flag("insecure"),
    RelativeDest=maybe_text("destination"),
    Chown=flag("chown"),
)
_CHANGE_SCRIPT = Schema(
    lambda script: script.update(Args=script["Args"] or []),
    Command=required(maybe_text("command")),
    Args=maybe_texts("args"),
    Timeout=Argument("timeout", to_duration, 5 * SECOND),
    FailOnError=flag("fail_on_error"),
)
_TEMPLATE = Schema(
    SourcePath=maybe_text("source"),
    DestPath=maybe_text("destination"),
    EmbeddedTmpl=maybe_text("data"),
    ChangeMode=Argument("change_mode", to_string, "restart"),
    ChangeScript=One("change_script", _CHANGE_SCRIPT),
    ChangeSignal=maybe_text("change_signal"),
    Once=maybe_flag("once"),
    Splay=Argument("splay", to_duration, 5 * SECOND),
    Perms=Argument("perms", to_string, "0644"),
    Uid=maybe_integer("uid"),
    Gid=maybe_integer("gid"),
    LeftDelim=maybe_text("left_delimiter"),
    RightDelim=maybe_text("right_delimiter"),
    Envvars=maybe_flag("env"),
    VaultGrace=maybe_duration("vault_grace"),
    Wait=One("wait", Schema(Min=maybe_duration("min"), Max=maybe_duration("max"))),
    ErrMissingKey=flag("error_on_missing_key"),
)
_CSI_PLUGIN = Schema(
    ID=text("id"),
    Type=text("type"),
    MountDir=text("mount_dir"),
    StagePublishBaseDir=text("stage_publish_base_dir"),
    HealthTimeout=duration("health_timeout"),
)
_ACTION = Schema(Name=Label(), Command=required(text("command")), Args=maybe_texts("args"))
_CRON = Schema(Start=text("start"), End=text("end"), Timezone=text("timezone"))


def _finish_task(task: Json) -> None:
    identities = task["Identities"] or []
    default = next((identity for identity in identities if identity["Name"] in ("", "default")), None)
    task["Identity"] = default
    if default is not None:
        identities.remove(default)
    kinds = [policy["Type"] for policy in task["ScalingPolicies"] or []]
    if len(set(kinds)) < len(kinds):
        raise BadValueError("this task has two scaling blocks for one resource")
    if task["CSIPluginConfig"] is None:
        del task["CSIPluginConfig"]


TASK = Schema(
    _finish_task,
    Name=Label(),
    Driver=text("driver"),
    User=text("user"),
    Lifecycle=One("lifecycle", Schema(Hook=required(text("hook")), Sidecar=flag("sidecar"))),
    Config=FreeForm("config"),
    Constraints=CONSTRAINTS,
    Affinities=AFFINITIES,
    Env=Pairs("env"),
    Services=SERVICES,
    Resources=One("resources", RESOURCES),
    RestartPolicy=One("restart", RESTART),
    Meta=Pairs("meta"),
    KillTimeout=maybe_duration("kill_timeout"),
    LogConfig=One("logs", LOGS),
    Artifacts=Many("artifact", _ARTIFACT),
    Vault=One("vault", VAULT),
    Consul=One("consul", CONSUL),
    Templates=Many("template", _TEMPLATE),
    DispatchPayload=One("dispatch_payload", Schema(File=text("file"))),
    VolumeMounts=VOLUME_MOUNTS,
    CSIPluginConfig=One("csi_plugin", _CSI_PLUGIN),
    Leader=flag("leader"),
    ShutdownDelay=duration("shutdown_delay"),
    KillSignal=text("kill_signal"),
    Kind=text("kind"),
    ScalingPolicies=Many("scaling", TASK_SCALING),
    Secrets=SECRETS,
    Identity=Field(),
    Identities=Many("identity", IDENTITY),
    Actions=Many("action", _ACTION),
    Schedule=One("schedule", Schema(Cron=One("cron", _CRON))),
)
