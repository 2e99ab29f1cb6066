"""The audit log, as a file."""

from contextlib import AsyncExitStack
from pathlib import Path

from muster.agent.config import AgentConfig
from muster.api.audit import Audit, NoAudit
from muster.host.runtime import Runtime


def open_audit(config: AgentConfig, folder: Path, runtime: Runtime, stack: AsyncExitStack) -> Audit:
    """Raises StartError."""
    return NoAudit()
