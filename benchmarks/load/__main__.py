"""Prints the load figures of docs/capacity.md. Run it from the top of the checkout, on an idle machine."""

import asyncio
import contextlib
import os
import resource
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import click

from benchmarks.load.groups import GROUPS, figures
from benchmarks.load.run import Figure, Plan
from benchmarks.load.seed import Size
from benchmarks.load.stack import Stack, copy_of_seeded, serving
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import Postgres
from hotlap_cli.services.valkey import Valkey
from hotlap_cli.system.processes import interrupt_on_stop_signals

_SUBMISSIONS_PER_USER = 100


@click.command(help=__doc__)
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the seeded databases and the logs in this folder, and use those that it has.",
)
@click.option("--only", type=click.Choice(list(GROUPS)), multiple=True, help="These groups of rows only.")
@click.option(
    "--users",
    type=click.IntRange(50),
    multiple=True,
    default=(10_000, 1000),
    show_default=True,
    help=f"The size of a database, with {_SUBMISSIONS_PER_USER} submissions from each user. Repeatable.",
)
@click.option("--processes", type=click.IntRange(1), default=2, show_default=True, help="Site processes.")
@click.option(
    "--seconds", type=click.FloatRange(0.1), default=Plan.seconds, show_default=True, help="For a row."
)
@click.option(
    "--queued", type=click.IntRange(1), default=Plan.queued, show_default=True, help="Waiting jobs."
)
def main(
    keep: Path | None,
    only: tuple[str, ...],
    users: tuple[int, ...],
    processes: int,
    seconds: float,
    queued: int,
) -> None:
    interrupt_on_stop_signals()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(f"{processes} site processes on {os.cpu_count()} cores. Load average: {os.getloadavg()[0]:.1f}.")
    columns = {}
    with contextlib.ExitStack() as held:
        folder = DataFolder(keep or Path(held.enter_context(tempfile.TemporaryDirectory())))
        postgres = held.enter_context(Postgres(folder))
        for size in (Size(count * _SUBMISSIONS_PER_USER, count) for count in users):
            click.echo(f"Preparing {size.submissions:,} submissions", err=True)
            with (
                copy_of_seeded(postgres, size) as database_url,
                Valkey(folder) as valkey,
                serving(folder, size, database_url, valkey.url, processes) as stack,
            ):
                columns[size] = asyncio.run(_measure(stack, Plan(seconds, queued), only or GROUPS))
    _print_table(columns, with_targets=True)
    _print_table(columns, with_targets=False)


async def _measure(stack: Stack, plan: Plan, names: Collection[str]) -> dict[str, Figure]:
    found = {}
    async for figure in figures(stack, plan, names):
        click.echo(f"  {figure.what}: {figure.value}", err=True)
        found[figure.what] = figure
    return found


def _print_table(columns: Mapping[Size, Mapping[str, Figure]], *, with_targets: bool) -> None:
    lines = [["", *(f"{size.submissions:,} submissions" for size in columns), *["Target", ""] * with_targets]]
    lines.append(["---"] * len(lines[0]))
    for what, first in next(iter(columns.values())).items():
        cells = [column.get(what, Figure(what, "")) for column in columns.values()]
        verdict = "met" if all(cell.met for cell in cells) else "MISSED"
        if bool(first.target) == with_targets:
            lines.append([what, *(cell.value for cell in cells), *[first.target, verdict] * with_targets])
    if len(lines) > 2:
        print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")


main()
