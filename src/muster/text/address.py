"""A host with its port. An IPv6 address goes in brackets."""


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def host_of(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")


def port_of(address: str) -> int:
    """0 if it ends in none."""
    digits = address.rpartition(":")[2]
    return int(digits) if len(digits) <= 5 and digits.isdecimal() and int(digits) <= 65535 else 0
