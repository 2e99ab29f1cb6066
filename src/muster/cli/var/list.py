"""List variables, without their items."""

from typing import Any

from muster.cli.api_command import api_command
from muster.cli.command import argument
from muster.cli.formats import timestamp
from muster.cli.output import records, say, say_json, table
from muster.cli.paging import note_next_page, paging_options
from muster.cli.var.display import out_option
from muster.client.nomad import NomadClient


@api_command("muster var list\nmuster var list -namespace '*' nomad/jobs")
@out_option("json", "table", "terse", on_terminal="table")
@paging_options
@argument("prefix", "[PREFIX]", completes="VARIABLE")
def command(client: NomadClient, out: str, prefix: str | None, **paging: Any) -> None:
    """With -per-page, the JSON has the list as Data, and the next page's token as QueryMeta.NextToken."""
    answer = client.request("GET", ["vars"], {"prefix": prefix, **paging})
    variables = answer.body or []
    if out == "json" and paging["per_page"]:
        meta = {"NextToken": answer.next_token, "LastIndex": answer.last_index}
        say_json({"Data": variables, "QueryMeta": meta})
        return
    note_next_page(answer)
    if out == "json":
        say_json(variables)
    elif out == "table":
        listed = (
            {
                "Namespace": each["Namespace"],
                "Path": each["Path"],
                "Last Updated": timestamp(each["ModifyTime"]),
            }
            for each in variables
        )
        say(records(listed, "No matching variables found"))
    elif variables:
        columns = ("Namespace", "Path") if client.settings.namespace == "*" else ("Path",)
        say(table([each[column] for column in columns] for each in variables))
