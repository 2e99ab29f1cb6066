"""What happens on a failure, an update, a drain or a change of load."""

from muster.hcl.errors import BadValueError, quote
from muster.jobspec.parse.schema.fields import (
    Field,
    FreeForm,
    Json,
    Label,
    Schema,
    maybe_duration,
    maybe_flag,
    maybe_integer,
    maybe_text,
    required,
    text,
)

RESTART = Schema(
    Interval=maybe_duration("interval"),
    Attempts=maybe_integer("attempts"),
    Delay=maybe_duration("delay"),
    Mode=maybe_text("mode"),
    RenderTemplates=maybe_flag("render_templates"),
)
RESCHEDULE = Schema(
    Attempts=maybe_integer("attempts"),
    Interval=maybe_duration("interval"),
    Delay=maybe_duration("delay"),
    DelayFunction=maybe_text("delay_function"),
    MaxDelay=maybe_duration("max_delay"),
    Unlimited=maybe_flag("unlimited"),
)
DISCONNECT = Schema(
    LostAfter=maybe_duration("lost_after"),
    StopOnClientAfter=maybe_duration("stop_on_client_after"),
    Replace=maybe_flag("replace"),
    Reconcile=maybe_text("reconcile"),
)
UPDATE = Schema(
    Stagger=maybe_duration("stagger"),
    MaxParallel=maybe_integer("max_parallel"),
    HealthCheck=maybe_text("health_check"),
    MinHealthyTime=maybe_duration("min_healthy_time"),
    HealthyDeadline=maybe_duration("healthy_deadline"),
    ProgressDeadline=maybe_duration("progress_deadline"),
    Canary=maybe_integer("canary"),
    AutoRevert=maybe_flag("auto_revert"),
    AutoPromote=maybe_flag("auto_promote"),
)
MIGRATE = Schema(
    MaxParallel=maybe_integer("max_parallel"),
    HealthCheck=maybe_text("health_check"),
    MinHealthyTime=maybe_duration("min_healthy_time"),
    HealthyDeadline=maybe_duration("healthy_deadline"),
)


def _finish_group_scaling(policy: Json) -> None:
    if policy["Type"] not in ("", "horizontal"):
        raise BadValueError(f'a group\'s scaling type must be "horizontal", not {quote(policy["Type"])}')
    policy["Type"] = "horizontal"


def _finish_task_scaling(policy: Json) -> None:
    resource = policy.pop("resource")
    if resource not in ("cpu", "mem"):
        raise BadValueError(f'a task\'s scaling block must be labelled "cpu" or "mem", not {quote(resource)}')
    policy["Type"] = policy["Type"] or f"vertical_{resource}"


_SCALING = {
    "Min": maybe_integer("min"),
    "Max": maybe_integer("max"),
    "Policy": FreeForm("policy"),
    "Enabled": maybe_flag("enabled"),
    "Type": text("type"),
    "ID": Field(unset=""),
    "Namespace": Field(unset=""),
    "Target": Field(),
    "CreateIndex": Field(unset=0),
    "ModifyIndex": Field(unset=0),
}
GROUP_SCALING = Schema(_finish_group_scaling, **(_SCALING | {"Max": required(maybe_integer("max"))}))
TASK_SCALING = Schema(_finish_task_scaling, **_SCALING, resource=Label())
