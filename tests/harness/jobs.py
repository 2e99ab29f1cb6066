"""Jobs for tests, as Nomad's API JSON. Keyword arguments replace or add fields."""

import sys
from pathlib import Path

SECOND = 10**9
MILLISECOND = 10**6
WEB = str(Path(__file__).with_name("web.py"))


def task(name, command, *args, **fields):
    return {
        "Name": name,
        "Driver": "raw_exec",
        "Config": {"command": command, "args": list(args)},
        "Resources": {"CPU": 20, "MemoryMB": 20},
        **fields,
    }


def shell_task(name, script, **fields):
    return task(name, "/bin/sh", "-c", script, **fields)


def web_task(name="web", port="http", **fields):
    """Runs tests/harness/web.py."""
    return task(name, sys.executable, "-IS", WEB, f"${{NOMAD_PORT_{port}}}", **fields)


def http_check(**fields):
    return {
        "Name": "health",
        "Type": "http",
        "Path": "/health",
        "Interval": SECOND,
        "Timeout": 10 * SECOND,
        **fields,
    }


def service(name="web", **fields):
    return {"Name": name, "Provider": "nomad", "PortLabel": "http", "Checks": [http_check()], **fields}


def restart_policy(**fields):
    return {"Attempts": 100, "Interval": 3600 * SECOND, "Delay": 50 * MILLISECOND, "Mode": "fail", **fields}


def group(*tasks, name="app", **fields):
    return {
        "Name": name,
        "Tasks": list(tasks),
        "Networks": [{"DynamicPorts": [{"Label": "http"}]}],
        "RestartPolicy": restart_policy(),
        **fields,
    }


def job(*groups, name="web", **fields):
    return {"ID": name, "TaskGroups": list(groups), **fields}


def web_job(name="web", **group_fields):
    """One web task, with a group service of the job's name that has an HTTP check."""
    return job(group(web_task(), **{"Services": [service(name)], **group_fields}), name=name)
