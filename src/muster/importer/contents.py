"""What counts of each kind of record. The source's and Muster's are read alike, so they can be compared."""

from typing import Any

Fields = dict[str, Any]


def description_of(record: Fields) -> Fields:
    """Of a namespace or a node pool."""
    return {"Description": record.get("Description") or "", "Meta": record.get("Meta") or {}}


def policy_content(policy: Fields) -> Fields:
    binding = {key: value for key, value in (policy.get("JobACL") or {}).items() if value}
    return {"Description": policy.get("Description") or "", "Rules": policy["Rules"], "JobACL": binding}


def role_content(role: Fields) -> Fields:
    """Without datacenters, since Muster has only one."""

    def names(key: str, name: str) -> list[Fields]:
        return [{name: each} for each in sorted({link[name] for link in role.get(key) or ()})]

    links = {
        "Policies": names("Policies", "Name"),
        "ServiceIdentities": names("ServiceIdentities", "ServiceName"),
        "NodeIdentities": names("NodeIdentities", "NodeName"),
    }
    return {"Description": role.get("Description") or ""} | {key: each for key, each in links.items() if each}


def key_content(entry: Fields) -> Fields:
    return {"Value": entry["Value"] or "", "Flags": entry["Flags"]}
