"""Blocks that tasks share with services and their sidecars."""

from muster.jobspec.parse.schema.fields import (
    Many,
    Schema,
    duration,
    flag,
    maybe_flag,
    maybe_integer,
    maybe_text,
    maybe_texts,
    text,
)

LOGS = Schema(
    MaxFiles=maybe_integer("max_files"),
    MaxFileSizeMB=maybe_integer("max_file_size"),
    Enabled=maybe_flag("enabled"),
    Disabled=maybe_flag("disabled"),
)
_VOLUME_MOUNT = Schema(
    Volume=maybe_text("volume"),
    Destination=maybe_text("destination"),
    ReadOnly=maybe_flag("read_only"),
    PropagationMode=maybe_text("propagation_mode"),
    SELinuxLabel=maybe_text("selinux_label"),
)
VOLUME_MOUNTS = Many("volume_mount", _VOLUME_MOUNT)
IDENTITY = Schema(
    Name=text("name"),
    Audience=maybe_texts("aud"),
    ChangeMode=text("change_mode"),
    ChangeSignal=text("change_signal"),
    Env=flag("env"),
    File=flag("file"),
    Filepath=text("filepath"),
    ServiceName=text("service_name"),
    TTL=duration("ttl"),
)
