"""Let scheduling go on after a restore."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, switch
from muster.cli.errors import CommandError
from muster.cli.operator.snapshot.display import REVIEW, say_review
from muster.cli.output import say
from muster.cli.questions import ask, is_yes
from muster.client.nomad import NomadClient


@api_command("muster operator snapshot confirm 3f9c01ab")
@switch("-yes", "Confirm whatever the review says now, without asking.")
@argument("review_id", "[REVIEW]")
def command(client: NomadClient, yes: bool, review_id: str | None) -> int:
    """REVIEW is the id that "restore" or "review" printed, and is refused if the review has changed since.

    Without it, this shows the review and asks.
    """
    if review_id is None and not yes:
        review = client.get(*REVIEW)
        say_review(review)
        review_id = review["ID"]
        if (reply := ask("Confirm the restore? [y/N]")) is None:
            raise CommandError(f"nobody answered; give the review's id, {review_id}, or add -yes")
        if not is_yes(reply):
            say("Scheduling is still held")
            return 1
    confirmed = client.put("operator", "snapshot", "confirm", review=review_id, force=review_id is None)
    if review_id is None:
        say_review(confirmed)
        say()
    say("The restore is confirmed, and scheduling goes on", "green")
    return 0
