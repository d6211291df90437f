"""`hotlap quota`."""

from collections.abc import Iterator
from typing import Any

import click

from hotlap_cli.common.client import Site, competitor_options
from hotlap_cli.common.output import moment
from hotlap_protocol.plaintext import quotas
from hotlap_protocol.plaintext.tables import Line, Table


@click.command("quota")
@competitor_options
def command(site: Site) -> None:
    """Show what you and your teams have used today, and what is left."""
    reply = site.quotas()
    site.show(reply, _describe(reply))


def _describe(reply: Any) -> Iterator[Line | Table]:
    for allowance in reply["allowances"]:
        yield Line(quotas.heading(allowance), "title")
        yield quotas.meter_table(allowance["meters"])
        yield Line("")
    yield Line(f"The daily counts start again at {moment(reply['resets_at'])}.", "faint")
