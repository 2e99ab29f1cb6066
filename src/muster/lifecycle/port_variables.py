"""The variables that tell a task of its allocation's ports."""

from muster.model.assignment import AssignedPort, Assignment
from muster.model.network import SANDBOX_INTERFACE, Sandbox
from muster.text.address import join_address


def port_variables(
    assignment: Assignment, task_name: str, node_address: str, sandbox: Sandbox | None
) -> dict[str, str]:
    """`task_name` is "" for the group's services."""
    of_siblings: dict[str, str] = {}
    own: dict[str, str] = {}
    for port in assignment.ports:
        address = port.address or node_address
        if not port.task:
            own |= _of_group(port, address, sandbox)
        elif port.task == task_name:
            own |= _triple("NOMAD", port.label, address, port.value)
            own[f"NOMAD_HOST_PORT_{port.label}"] = str(port.value)
            own[f"NOMAD_IPv{6 if ':' in address else 4}_{port.label}"] = address
        else:
            of_siblings |= _triple("NOMAD", f"{port.task}_{port.label}", address, port.value)
    return of_siblings | own


def _of_group(port: AssignedPort, address: str, sandbox: Sandbox | None) -> dict[str, str]:
    label = port.label
    variables = _triple("NOMAD", label, address, port.value) | _triple(
        "NOMAD_HOST", label, address, port.value
    )
    variables[f"NOMAD_PORT_{label}"] = variables[f"NOMAD_ALLOC_PORT_{label}"] = str(port.inner)
    if sandbox and sandbox.address:
        variables |= _triple("NOMAD_ALLOC", label, sandbox.address, port.inner)
        variables[f"NOMAD_ALLOC_INTERFACE_{label}"] = SANDBOX_INTERFACE
    return variables


def _triple(prefix: str, label: str, address: str, port: int) -> dict[str, str]:
    return {
        f"{prefix}_IP_{label}": address,
        f"{prefix}_PORT_{label}": str(port),
        f"{prefix}_ADDR_{label}": join_address(address, port),
    }
