"""The bodies of requests. Each names every field that would change what Nomad does, so none is ignored."""

from typing import Any

from msgspec import Struct, field


class _Body(Struct, frozen=True, kw_only=True, rename="pascal"):
    pass


class SubmissionBody(_Body, frozen=True):
    source: str = ""
    format: str = ""
    variables: str = ""
    variable_flags: dict[str, str] = {}


class JobBody(_Body, frozen=True):
    """To validate, plan or register."""

    job: dict[str, Any] | None = None
    namespace: str = ""
    region: str = ""
    diff: bool = False
    enforce_index: bool = False
    job_modify_index: int = 0
    preserve_counts: bool = False
    preserve_resources: bool = False
    eval_priority: int = 0
    submission: SubmissionBody | None = None


class ParseBody(_Body, frozen=True):
    job_hcl: str = field(default="", name="JobHCL")
    variables: str = ""
    canonicalize: bool = False


class EvaluateOptions(_Body, frozen=True):
    force_reschedule: bool = False


class EvaluateBody(_Body, frozen=True):
    job_id: str = field(default="", name="JobID")
    eval_options: EvaluateOptions = EvaluateOptions()


class ScaleBody(_Body, frozen=True):
    count: int | None = None
    target: dict[str, str] = {}
    message: str = ""
    error: bool = False
    meta: dict[str, Any] = {}
    policy_override: bool = False
    job_modify_index: int = 0


class RevertBody(_Body, frozen=True):
    job_id: str = field(default="", name="JobID")
    job_version: int = 0
    enforce_prior_version: int | None = None


class StabilityBody(_Body, frozen=True):
    job_id: str = field(default="", name="JobID")
    job_version: int = 0
    stable: bool = False


class DeploymentBody(_Body, frozen=True):
    deployment_id: str = field(default="", name="DeploymentID")


class PromoteBody(DeploymentBody, frozen=True):
    all: bool = False
    groups: tuple[str, ...] = ()


class PauseBody(DeploymentBody, frozen=True):
    pause: bool = False


class HealthBody(DeploymentBody, frozen=True):
    healthy: tuple[str, ...] = field(default=(), name="HealthyAllocationIDs")
    unhealthy: tuple[str, ...] = field(default=(), name="UnhealthyAllocationIDs")


class RestartBody(_Body, frozen=True):
    task_name: str = ""
    all_tasks: bool = False


class SignalBody(_Body, frozen=True):
    task: str = ""
    signal: str = ""


class SearchBody(_Body, frozen=True):
    prefix: str = ""
    context: str = ""
    namespace: str = ""
    region: str = ""
    filter: str = ""


class NamespaceBody(_Body, frozen=True):
    name: str = ""
    description: str = ""
    meta: dict[str, str] = {}
    quota: str = ""
    capabilities: dict[str, Any] = {}
    node_pool_configuration: dict[str, Any] = {}
    vault_configuration: dict[str, Any] = {}
    consul_configuration: dict[str, Any] = {}
