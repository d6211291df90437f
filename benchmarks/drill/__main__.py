"""Prints the drill's figures for docs/capacity.md. Run it from the top of the checkout."""

import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.drill.run import FULL, SHORT, run
from benchmarks.drill.stack import DrillError


@click.command(help=__doc__)
@click.option("--short", is_flag=True, help="Each fault once, as in the test suite.")
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--keep", type=click.Path(file_okay=False, path_type=Path), help="A new folder for the data and the logs."
)
def main(short: bool, seed: int, keep: Path | None) -> None:
    if keep is not None and keep.exists():
        raise click.BadParameter(f"{keep} exists already.", param_hint="--keep")
    plan, began = SHORT if short else FULL, time.monotonic()

    def say(news: str) -> None:
        click.echo(f"{time.monotonic() - began:5.0f} s  {news}", err=True)

    with tempfile.TemporaryDirectory() as scratch:
        try:
            findings = run(plan, seed, keep or Path(scratch), say)
        except DrillError as error:
            raise click.ClickException(str(error)) from error
    verdicts = ", ".join(f"{count:,} `{verdict}`" for verdict, count in findings.verdicts.most_common())
    print(
        f"Seed {seed}: {findings.verdicts.total():,} results in {time.monotonic() - began:.0f} s. {verdicts}."
    )
    print("\n| Fault | Times | What it hit |\n|---|---|---|")
    for fault, hits in findings.hits.items():
        print(
            f"| {fault} | {plan.rounds} | {'; '.join(f'{what}: {count:,}' for what, count in hits.items())} |"
        )
    print("\n| Check | Breaches |\n|---|---|")
    for check, breaches in findings.breaches.items():
        print(f"| {check} | {len(breaches)} |")
    for breaches in findings.breaches.values():
        for breach in breaches:
            print(breach)
    sys.exit(any(findings.breaches.values()))


main()
