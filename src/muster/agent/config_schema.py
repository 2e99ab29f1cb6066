"""Every key of Nomad's agent config: how it is read, or that it has no effect, or that it is refused."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from muster.agent.config_addresses import bind_address, interface_name, server_address
from muster.agent.config_dns import domain_name, recursor_address
from muster.agent.config_services import DEFINITION_RULES
from muster.agent.config_settings import Rule, Setting, Settings
from muster.hcl.numbers import format_number
from muster.text.duration import MILLISECOND, format_duration, parse_duration
from muster.text.suggest import did_you_mean

MAX_TEXT_CHARACTERS = 4096
MAX_WARNINGS = 100
LOG_LEVELS = ("trace", "debug", "info", "warn", "error", "off")

_NO_EFFECT = "has no effect in Muster"
_Convert = Callable[[Setting], Any]


def text(setting: Setting) -> str:
    value = setting.value
    if isinstance(value, Fraction):
        value = format_number(value)
    if not isinstance(value, str | int):
        raise setting.error("must be a string")
    written = str(value).lower() if isinstance(value, bool) else str(value)
    if len(written) > MAX_TEXT_CHARACTERS:
        raise setting.error(f"is longer than {MAX_TEXT_CHARACTERS} characters")
    if re.search("[\0\ud800-\udfff]", written):
        raise setting.error("contains a NUL byte or a byte that is not text")
    return written


def _name(setting: Setting) -> str:
    name = text(setting).strip()
    if re.search("[\x00-\x1f\x7f-\x9f]", name):
        raise setting.error(f'"{name}" must not contain a control character')
    if setting.key == "datacenter" and "*" in name:
        raise setting.error('must not contain "*", which is a wildcard in jobs')
    return name


def _consul_datacenter(setting: Setting) -> str:
    name = text(setting).strip().lower()
    if not re.fullmatch("[a-z0-9_-]{0,63}", name):
        raise setting.error('must be up to 63 letters, digits, "-" and "_", since it is a label in DNS')
    return name


def _boolean(setting: Setting) -> bool:
    written = str(setting.value).lower() if isinstance(setting.value, str | int) else ""
    if written not in ("true", "false", "1", "0"):
        raise setting.error("must be true or false")
    return written in ("true", "1")


def _integer(least: int, most: int = 2**31 - 1) -> _Convert:
    def convert(setting: Setting) -> int:
        written = str(setting.value) if isinstance(setting.value, str | int) else ""
        if not re.fullmatch(r"-?[0-9]{1,18}", written) or not least <= int(written) <= most:
            raise setting.error(f"must be a whole number from {least} to {most}")
        return int(written)

    return convert


def _duration(least: int) -> _Convert:
    def convert(setting: Setting) -> int | None:
        if not (written := text(setting)):
            return None
        try:
            duration = parse_duration(written)
        except ValueError as error:
            raise setting.error(f"is wrong: {error}") from None
        if duration < least:
            raise setting.error(f"must be at least {format_duration(least)}")
        return duration

    return convert


def _log_level(setting: Setting) -> str:
    level = text(setting).lower()
    if level and level not in LOG_LEVELS:
        raise setting.error(f"must be one of {', '.join(LOG_LEVELS)}.{did_you_mean(level, LOG_LEVELS)}")
    return level


def _address(resolve: Callable[[str], Any]) -> _Convert:
    def convert(setting: Setting) -> Any:
        try:
            return resolve(written) if (written := text(setting).strip()) else ""
        except ValueError as error:
            raise setting.error(f"is wrong: {error}") from None

    return convert


def _addresses(resolve: Callable[[str], Any], example: str) -> _Convert:
    def convert(setting: Setting) -> list[Any]:
        if not isinstance(setting.value, list | tuple):
            raise setting.error(f'must be a list, such as ["{example}"]')
        items = (Setting(setting.key, item, setting.source, setting.offset) for item in setting.value)
        return [address for item in items if (address := _address(resolve)(item))]

    return convert


_servers = _addresses(server_address, "10.0.0.1:4647")


def _names(setting: Setting) -> list[str]:
    return [name for part in text(setting).split(",") if (name := part.strip())]


def _last(convert: _Convert) -> Rule:
    """A later value replaces an earlier one, unless it is empty."""

    def read(settings: Settings, setting: Setting) -> None:
        if (value := convert(setting)) not in (None, "", []):
            settings.keep(setting, value)

    return read


def _role(settings: Settings, setting: Setting) -> None:
    if _boolean(setting):
        settings.keep(setting, True)
    elif settings.get(setting.key):
        settings.warn(
            setting, "stays true: as in Nomad, a role that is switched on cannot be switched off again"
        )


def _more(convert: _Convert) -> Rule:
    """A later list adds to an earlier one."""

    def read(settings: Settings, setting: Setting) -> None:
        settings.keep(setting, [*settings.get(setting.key, ()), *convert(setting)])

    return read


def _service_ttls(settings: Settings, setting: Setting) -> None:
    for name, member in setting.members():
        if "*" in name[:-1]:
            raise member.error('may have a "*" only at its end')
        settings.read(Setting(member.key.lower(), member.value, member.source, member.offset), _TTL)


def _meta(settings: Settings, setting: Setting) -> None:
    for name, member in setting.members():
        if not name or not name.isprintable():
            raise member.error("needs a name that is not empty and has no control character")
        settings.keep(member, text(member))


def _no_effect(settings: Settings, setting: Setting) -> None:
    settings.warn(setting, _NO_EFFECT)


def _without_effect(names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), _no_effect)


def _only(convert: _Convert, harmless: tuple[Any, ...], reason: str) -> Rule:
    """For a key that it would be unsafe to ignore."""

    def read(settings: Settings, setting: Setting) -> None:
        if (value := convert(setting)) not in harmless:
            raise setting.error(f"is not supported yet: {reason}")
        settings.keep(setting, value)

    return read


def _is_set(setting: Setting) -> bool:
    return bool(setting.value)


def _other_servers(settings: Settings, setting: Setting) -> None:
    """Harmless beside `bootstrap_expect = 1`, which may come later. The loader decides."""
    if setting.value:
        settings.by_key["other servers"] = setting
    _no_effect(settings, setting)


def _open_block(rules: dict[str, Rule]) -> Rule:
    """A block in which Nomad takes any name."""

    def read(settings: Settings, setting: Setting) -> None:
        for name, member in setting.members():
            if name in rules:
                settings.read(member, rules[name])
            elif len(settings.warnings) < MAX_WARNINGS:
                # Many options end alike, so only a name that also starts alike is taken for a slip.
                similar = [known for known in rules if known[:2] == name[:2].lower()]
                settings.warn(member, f"{_NO_EFFECT}.{did_you_mean(name, similar)}".removesuffix("."))

    return read


_PORT = _last(_integer(-1, 65535))
_TTL = _last(_duration(0))
_UNFILTERED = "tasks would run without this restriction"
_PLAIN_TEXT = "connections would be neither encrypted nor verified"
_NO_LISTENER = _without_effect("serf")

_OPTIONS: dict[str, Rule] = {
    "driver.allowlist": _last(_names),
    "driver.whitelist": _last(_names),
    "driver.denylist": _last(_names),
    "driver.blacklist": _last(_names),
    "driver.raw_exec.enable": _last(_boolean),
    "env.denylist": _only(_is_set, (False,), _UNFILTERED),
    "env.blacklist": _only(_is_set, (False,), _UNFILTERED),
}

_SERVER: dict[str, Rule] = {
    "enabled": _role,
    "bootstrap_expect": _only(_integer(0), (0, 1), "a cluster has one server, so it must be 1"),
    "heartbeat_grace": _last(_duration(0)),
    "min_heartbeat_ttl": _last(_duration(MILLISECOND)),
    "retry_join": _other_servers,
    "start_join": _other_servers,
    "server_join": {
        "retry_join": _other_servers,
        "start_join": _other_servers,
        **_without_effect("retry_interval retry_max"),
    },
    **_without_effect("""
        acl_token_gc_threshold authoritative_region batch_eval_gc_threshold client_introduction
        csi_plugin_gc_threshold csi_volume_claim_gc_interval csi_volume_claim_gc_threshold data_dir
        default_scheduler_config deploy_query_rate_limit deployment_gc_threshold enable_event_broker
        enabled_schedulers encrypt eval_gc_threshold event_buffer_size failover_heartbeat_ttl
        job_default_priority job_gc_interval job_gc_threshold job_max_count job_max_priority
        job_max_source_size job_tracked_versions license_path max_heartbeats_per_second node_gc_threshold
        non_voting_server num_schedulers oidc_issuer plan_rejection_tracker protocol_version raft_boltdb
        raft_multiplier raft_protocol raft_snapshot_interval raft_snapshot_threshold raft_trailing_logs
        redundancy_zone rejoin_after_leave retry_interval retry_max root_key_gc_interval root_key_gc_threshold
        root_key_rotation_threshold search start_timeout upgrade_version
    """),
}

_CLIENT: dict[str, Rule] = {
    "enabled": _role,
    "servers": _more(_servers),
    "server_join": {
        "retry_join": _last(_servers),
        "start_join": _last(_servers),
        **_without_effect("retry_interval retry_max"),
    },
    "network_interface": _last(_address(interface_name)),
    "cpu_total_compute": _last(_integer(0)),
    "memory_total_mb": _last(_integer(0)),
    "min_dynamic_port": _last(_integer(1, 65535)),
    "max_dynamic_port": _last(_integer(1, 65535)),
    "drain_delay": _last(_duration(0)),
    "max_kill_timeout": _last(_duration(0)),
    "meta": _meta,
    "options": _open_block(_OPTIONS),
    "node_pool": _only(text, ("", "default"), "the node would take the default pool's jobs"),
    **_without_effect("""
        alloc_dir alloc_mounts_dir artifact bind_wildcard_default_host_network bridge_network_hairpin_mode
        bridge_network_name bridge_network_subnet bridge_network_subnet_ipv6 cgroup_parent chroot_env
        client_max_port client_min_port cni_config_dir cni_path common_plugin_dir cpu_disable_dmidecode
        default_ineligible disable_remote_exec disk_free_mb disk_total_mb drain_on_shutdown fingerprint
        gc_disk_usage_threshold gc_inode_usage_threshold gc_interval gc_max_allocs gc_parallel_destroys
        gc_volumes_on_node_gc host_network host_volume host_volume_plugin_dir host_volumes_dir log_file
        network_speed no_host_uuid node_class node_max_allocs nomad_service_discovery
        preferred_address_family reservable_cores reserved state_dir stats template users
    """),
}

_DNS: dict[str, Rule] = {
    "service_ttl": _service_ttls,
    "node_ttl": _TTL,
    "only_passing": _last(_boolean),
    "a_record_limit": _last(_integer(0)),
    "udp_answer_limit": _last(_integer(1)),
    "enable_truncate": _last(_boolean),
    "recursor_timeout": _last(_duration(MILLISECOND)),
    "soa": dict.fromkeys(("refresh", "retry", "expire", "min_ttl"), _last(_integer(0))),
    **_without_effect("""
        allow_stale cache_max_age disable_compression enable_additional_node_meta_txt max_stale
        prefer_namespace recursor_strategy use_cache
    """),
}

_CONSUL: dict[str, Rule] = {
    "datacenter": _last(_consul_datacenter),
    "enable_script_checks": _last(_boolean),
    "enable_local_script_checks": _last(_boolean),
    "node_meta": _meta,
    "domain": _last(_address(domain_name)),
    "alt_domain": _last(_address(domain_name)),
    "recursors": _more(_addresses(recursor_address, "10.0.0.2:53")),
    "dns_config": _DNS,
    # How Nomad reaches a Consul, and what it writes there.
    **_without_effect("""
        address allow_unauthenticated auth auto_advertise ca_file ca_path cert_file checks_use_advertise
        client_auto_join client_failures_before_critical client_failures_before_warning client_http_check_name
        client_service_name grpc_address grpc_ca_file key_file name namespace server_auto_join
        server_failures_before_critical server_failures_before_warning server_http_check_name
        server_rpc_check_name server_serf_check_name server_service_name service_auth_method service_identity
        share_ssl ssl tags task_auth_method task_identity timeout token verify_ssl
    """),
}

_RAW_EXEC: dict[str, Rule] = {
    "args": _no_effect,
    "config": {
        "enabled": _last(_boolean),
        "no_cgroups": _no_effect,
        "denied_envvars": _only(_is_set, (False,), _UNFILTERED),
        "denied_host_gids": _only(_is_set, (False,), _UNFILTERED),
        "denied_host_uids": _only(_is_set, (False,), _UNFILTERED),
    },
}

AGENT: dict[str, Rule] = {
    "name": _last(_name),
    "datacenter": _last(_name),
    "region": _last(_name),
    "data_dir": _last(text),
    "log_level": _last(_log_level),
    "log_json": _last(_boolean),
    "bind_addr": _last(_address(bind_address)),
    "addresses": {
        "http": _last(_address(bind_address)),
        "rpc": _last(_address(bind_address)),
        "consul": _last(_address(bind_address)),
        "dns": _last(_address(bind_address)),
        **_NO_LISTENER,
    },
    "advertise": {"http": _last(text), "rpc": _last(text), **_NO_LISTENER},
    "ports": {"http": _PORT, "rpc": _PORT, "consul": _PORT, "dns": _PORT, **_NO_LISTENER},
    "limits": {
        "http_max_conns_per_client": _last(_integer(0)),
        "rpc_max_conns_per_client": _last(_integer(0)),
        "rpc_handshake_timeout": _last(_duration(0)),
        "https_handshake_timeout": _no_effect,
    },
    "server": _SERVER,
    "client": _CLIENT,
    "consul": _CONSUL,
    **DEFINITION_RULES,
    "plugin": _open_block({"raw_exec": _RAW_EXEC}),
    "acl": {
        "enabled": _only(_boolean, (False,), "the API would be open to everyone who can reach it"),
        **_without_effect("token_ttl policy_ttl role_ttl replication_token"),
        **_without_effect("token_min_expiration_ttl token_max_expiration_ttl"),
    },
    "tls": {
        "http": _only(_boolean, (False,), _PLAIN_TEXT),
        "rpc": _only(_boolean, (False,), _PLAIN_TEXT),
        **_without_effect("""
            ca_file cert_file key_file rpc_upgrade_mode tls_cipher_suites tls_min_version
            tls_prefer_server_cipher_suites verify_https_client verify_server_hostname
        """),
    },
    "audit": {
        "enabled": _only(_boolean, (False,), "no audit log would be written"),
        **_without_effect("filter sink"),
    },
    **_without_effect("""
        autopilot disable_anonymous_signature disable_update_check enable_debug enable_syslog eventlog
        http_api_response_headers keyring leave_on_interrupt leave_on_terminate log_file log_include_location
        log_rotate_bytes log_rotate_duration log_rotate_max_files plugin_dir reporting rpc sentinel
        syslog_facility telemetry ui vault
    """),
}
