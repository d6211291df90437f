"""`hotlap cancel`."""

import click

from hotlap_cli.common.client import Site, competitor_options
from hotlap_cli.compete.following import SUBMISSION_ID


@click.command("cancel")
@click.argument("submission_id", metavar="ID", type=SUBMISSION_ID)
@competitor_options
def command(site: Site, submission_id: int) -> None:
    """Withdraw the submission ID, while it waits or runs."""
    site.show(site.cancel(submission_id), f"Submission {submission_id} is cancelled.")
