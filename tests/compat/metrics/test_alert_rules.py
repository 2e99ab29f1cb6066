"""The shipped alert rules, judged by promtool."""

import json
import subprocess
from typing import NamedTuple

import yaml

from tests.harness.programs import ROOT, require

RULES = ROOT / "examples/prometheus/alerts.yml"
A, B = 'instance="a"', 'instance="b"'
WEB = 'namespace="shop",service="web"'


class Case(NamedTuple):
    minute: int  # At which it is judged. Each series has a value a minute.
    fires: dict[str, str]
    labels: str
    quiet: list[dict[str, str]]


def verdict(word, instance=A):
    return f'muster_service_verdict{{{instance},{WEB},verdict="{word}"}}'


def timings(name, fast, slow, bounds):
    """So many a minute are within the first bound, and between the two."""
    counts = zip((*bounds, "+Inf"), (fast, fast + slow, fast + slow), strict=True)
    return {f'{name}_bucket{{{A},le="{bound}"}}': f"0+{count}x30" for bound, count in counts}


def slowness(name, *bounds):
    return Case(
        20, timings(name, 80, 20, bounds), A, [timings(name, 95, 5, bounds), timings(name, 0, 0, bounds)]
    )


def gauge(series, minute, bad, good, labels=A):
    """It stays quiet too if the trouble has passed."""
    passed = f"{bad}x{minute - 1} {good}"
    return Case(minute, {series: f"{bad}x40"}, labels, [{series: f"{good}x40"}, {series: passed}])


_DOWN = f'muster_services{{{A},verdict="down"}}'
_LAG = f"muster_loop_lag_seconds_sum{{{A}}}"
_LEADS = "muster_server_is_leader{%s}"
_HELD, _PAUSED = f"muster_scheduling_is_held{{{A}}}", f"muster_scheduling_is_paused{{{A}}}"
_NODES = f'muster_nodes{{{A},status="%s"}}'

CASES = {
    "MusterServiceDown": Case(
        2,
        {verdict("down"): "1 1 stale", verdict("down", B): "_ _ 1"},  # Across a change of leader.
        WEB,
        [{verdict("degraded"): "1x5"}, {verdict("down"): "_ _ 1"}],
    ),
    "MusterServiceDegraded": Case(
        16,
        {verdict("starting"): "1x7 stale", verdict("degraded"): "_x8 1x20"},
        WEB,
        [{verdict("healthy"): "1x20"}, {verdict("down"): "1x20"}, {verdict("degraded"): "_x10 1x20"}],
    ),
    "MusterUnnamedServiceDown": Case(
        2,
        {_DOWN: "1x5"},
        "",
        [{_DOWN: "0x5"}, {_DOWN: "1x5", verdict("down"): "1x5"}],
    ),
    "MusterCatalogSlow": slowness("muster_catalog_delay_seconds", "1", "2.5"),
    "MusterCatalogBehind": gauge(f"muster_catalog_backlog_seconds{{{A}}}", 2, 31, 5),
    "MusterNoLeader": Case(
        2,
        {_LEADS % A: "0x5", _LEADS % B: "1 stale"},
        "",
        [{_LEADS % A: "0 1 1", _LEADS % B: "1 0 0"}],
    ),
    "MusterAnswersStale": gauge(f"muster_server_stale_seconds{{{A}}}", 2, 31, 3),
    "MusterCommitsSlow": slowness("muster_commit_duration_seconds", "0.25", "0.5"),
    "MusterSchedulingHeld": Case(
        31,
        {_HELD: "1x15 0x20", _PAUSED: "0x15 1x20"},
        "",
        [{_HELD: "0x40", _PAUSED: "0x40"}, {_HELD: "0x10 1x30", _PAUSED: "0x40"}],
    ),
    "MusterSchedulerBehind": gauge(f'nomad_nomad_broker_total_ready{{{A},host="h"}}', 11, 101, 100, ""),
    "MusterNoRoom": gauge(f'nomad_nomad_blocked_evals_total_blocked{{{A},host="h"}}', 16, 1, 0, ""),
    "MusterBridgeBehind": gauge(f"muster_bridge_lag_seconds{{{A}}}", 2, 31, 5, ""),
    "MusterMirrorStale": gauge(f"muster_bridge_mirror_is_stale{{{A}}}", 2, 1, 0, ""),
    "MusterAgentUnreachable": Case(
        3,
        {f'up{{{A},job="muster"}}': "0x5"},
        f'{A},job="muster"',
        [{f'up{{{A},job="muster"}}': "0 0 1 0", f'up{{{A},job="other"}}': "0x5"}],
    ),
    "MusterNodeDown": Case(
        3,
        {_NODES % "disconnected": "1 1 0 0", _NODES % "down": "0 0 1 1"},
        "",
        [{_NODES % "ready": "3x5", _NODES % "down": "0x5"}],
    ),
    "MusterNodeCutOff": gauge(f"muster_node_is_connected{{{A}}}", 2, 0, 1),
    "MusterLoopLagging": Case(20, {_LAG: "0+20x30"}, A, [{_LAG: "0+5x30"}]),
    "MusterCertificateExpiring": gauge(
        f'muster_certificate_expiry_timestamp_seconds{{{A},certificate="ca"}}',
        2,
        13 * 86400,
        15 * 86400,
        f'{A},certificate="ca"',
    ),
    "MusterMetricsCutShort": gauge(f"muster_scrape_omitted_series{{{A}}}", 16, 7, 0),
}


def promtool(*arguments):
    done = subprocess.run([require("promtool"), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_rules_and_the_example_config_are_valid():
    assert f"{len(CASES)} rules found" in promtool("check", "rules", "--lint-fatal", RULES)
    promtool("check", "config", RULES.with_name("prometheus.yml"))


def test_each_alert_fires_when_it_should_and_is_otherwise_quiet(tmp_path):
    rules = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    assert [each["alert"] for each in rules] == list(CASES)

    def scene(name, minute, series, expected):
        alerts = f'ALERTS{{alertname="{name}",alertstate="firing"}}'
        firing = f"max without (alertname, alertstate, severity) ({alerts})"
        return {
            "name": name,
            "interval": "1m",
            "input_series": [{"series": key, "values": values} for key, values in series.items()],
            "promql_expr_test": [{"expr": firing, "eval_time": f"{minute}m", "exp_samples": expected}],
        }

    tests = []
    for name, case in CASES.items():
        tests.append(scene(name, case.minute, case.fires, [{"labels": f"{{{case.labels}}}", "value": 1}]))
        tests += [scene(name, case.minute, series, []) for series in case.quiet]
    file = tmp_path / "cases.yml"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": tests}))
    assert "SUCCESS" in promtool("test", "rules", file)
