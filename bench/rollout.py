"""The requests that a rolling update loses, under steady load through real Traefik in watch mode."""

import io
from contextlib import redirect_stdout

from bench import contenders
from tests.harness.programs import NOMAD_VERSION
from tests.harness.traffic import roll_out, steady_traffic
from tests.harness.waiting import eventually


def _update_under_load(contender):
    api = contender.api
    # The harness prints Traefik's log, which has no place among the tables.
    with redirect_stdout(io.StringIO()), steady_traffic(contender.folder, api) as traffic:
        roll_out(api, "2")
        traffic.wait_for_all("2")
    api.delete("/v1/job/web?no_shutdown_delay=true")
    listed = "/v1/job/web/allocations"
    eventually(lambda: {each["ClientStatus"] for each in api.get(listed)} == {"complete"}, 120, 0.2)
    return traffic


def rollout_table(folder):
    folder.mkdir()
    cells = []
    for start in (contenders.nomad, contenders.muster):
        with start(folder / start.__name__) as contender:
            traffic = _update_under_load(contender)
        cells.append(f"{len(traffic.lost):,} of {traffic.total:,}")
    cells.append(f"none: {'MISSED' if traffic.lost else 'met'}")
    return "\n".join(
        [
            f"| Work | Nomad {NOMAD_VERSION} | Muster | Target |",
            "|---|---|---|---|",
            f"| Requests lost in a rolling update | {' | '.join(cells)} |",
        ]
    )
