"""The reads of bench/reads.py with ACLs on, beside the same without."""

from contextlib import ExitStack
from dataclasses import replace

from bench import contenders, reads
from bench.figures import in_turns
from tests.harness.acl import new_token

ROUNDS, SECONDS = 7, 2
MOST_LOSS = 0.15

_RULES = """
namespace "default" { capabilities = ["read-job"] }
service "web" { policy = "read" }
node_prefix "" { policy = "read" }
"""


def _rates(contender):
    """By the kind of read: a function that measures one round."""
    reads.register_outside(contender)
    contender.api.post("/v1/jobs", {"Job": reads.many_instances()})
    if contender.api.headers:
        contender.api.post("/v1/acl/policy/anonymous", {"Name": "anonymous", "Rules": _RULES})  # For DNS.
        secret = new_token(contender.api, _RULES, ExpirationTTL="1h")["SecretID"]
        contender = replace(
            contender, api=contender.api.with_token(secret), consul=contender.consul.with_token(secret)
        )

    def http(api, path):
        reads.await_instances(api, path)
        return lambda: reads.http_round(api, path, SECONDS)

    return {
        "Consul's health reads": http(contender.consul, reads.HEALTH),
        "Nomad's service reads": http(contender.api, reads.SERVICE),
        "Health reads, as blocking queries": http(contender.consul, f"{reads.HEALTH}&index=1"),
        "Service reads, as blocking queries": http(contender.api, f"{reads.SERVICE}?index=1"),
        "A job's allocations": http(contender.api, "/v1/job/app/allocations"),
        "DNS, A": lambda: reads.dns_round(contender, "A", SECONDS),
    }


def acls_table(folder):
    folder.mkdir()
    lines = ["| Read | Without ACLs | With | Change | Target |", "|---|---|---|---|---|"]
    with ExitStack() as stack:
        without, within = (
            _rates(stack.enter_context(contenders.muster(folder / name, has_acls=name == "closed")))
            for name in ("open", "closed")
        )
        for name in without:
            plain, guarded = in_turns(lambda measure: measure(), (without[name], within[name]), ROUNDS)
            verdict = "met" if guarded >= (1 - MOST_LOSS) * plain else "MISSED"
            lines.append(
                f"| {name} | {plain:,.0f}/s | {guarded:,.0f}/s | {guarded / plain - 1:+.0%} "
                f"| within {MOST_LOSS:.0%}: {verdict} |"
            )
    return "\n".join(lines)
