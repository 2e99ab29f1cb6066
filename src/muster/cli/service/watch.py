"""Follow the changes of a service's instances as they happen."""

import json
import time
from collections.abc import Iterator

from muster.cli.api_command import api_command
from muster.cli.command import argument, option, switch
from muster.cli.output import complain, records, say, table, warn
from muster.cli.polling import POLL_SECONDS
from muster.cli.service.past import TIME_FORMS, change_row, instance_row, local_time, route_of, time_parameter
from muster.client.errors import ClientError
from muster.client.http import Json
from muster.client.nomad import Answer, NomadClient

_WAIT = "5s"
_SILENCE_SECONDS = 10  # An agent answers each wait, so this long without one is a lost connection.
_LEAST_SECONDS_PER_READ = 0.1  # Nothing is missed meanwhile, and a busy service's changes come together.


@api_command("muster service watch example-web")
@option("-since", "TIME", f"Start with the changes from then on: {TIME_FORMS}.")
@switch("-json", "Print each change as a line of JSON.", "as_json")
@argument("name", "SERVICE")
def command(client: NomadClient, since: str | None, as_json: bool, name: str) -> None:
    """It goes on through restarts and failovers until it is interrupted, and misses and repeats nothing."""
    route = route_of(name)
    first = client.request("GET", route, {"since": time_parameter("-since", since) or "0s"})
    if not as_json:
        say(records(map(instance_row, first.body["Instances"]), "It has no instance.") + "\n")
    if since is not None and first.body["Trimmed"]:
        warn(f"the history begins only at {local_time(first.body['Begins'])}")
    _show(first.body, as_json=as_json)
    for history in _follow(client, route, first):
        if history["Trimmed"]:
            begins = local_time(history["Begins"])
            warn(f"changes up to {begins} may be missing: they left the history before they were read")
        _show(history, as_json=as_json)


def _follow(client: NomadClient, route: tuple[str, ...], answer: Answer) -> Iterator[Json]:
    is_lost = False
    while True:
        started = time.monotonic()
        # After a loss it does not wait, so that it can say at once that it is back.
        index = None if is_lost else answer.last_index
        query = {"after": answer.body["Sequence"], "instances": "false", "index": index, "wait": _WAIT}
        try:
            answer = client.request("GET", route, query, timeout=_SILENCE_SECONDS)
        except ClientError as error:
            if error.is_lasting:
                raise
            if not is_lost:
                warn(f"the connection is lost, and is being tried again: {error}")
            is_lost = True
            time.sleep(POLL_SECONDS)
            continue
        if is_lost:
            complain("Connected again.")
        is_lost = False
        yield answer.body
        time.sleep(max(0, started + _LEAST_SECONDS_PER_READ - time.monotonic()))


def _show(history: Json, *, as_json: bool) -> None:
    if changes := history["Changes"]:
        rows = (list(change_row(each).values()) for each in changes)
        say("\n".join(map(json.dumps, changes)) if as_json else table(rows))
