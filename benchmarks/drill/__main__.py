"""Prints the drill's figures for docs/capacity.md. Run it from the top of the checkout."""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.drill.run import FULL, SHORT, run
from benchmarks.drill.stack import DrillError

_LEAST_FOR_A_FAULT = 3


@click.command(help=__doc__)
@click.option("--short", is_flag=True, help="Each fault once, as in the test suite.")
@click.option("--jobs", type=click.IntRange(1), help=f"How many submissions. Default: {FULL.submissions:,}.")
@click.option(
    "--rounds", type=click.IntRange(1), help=f"How often each fault strikes. Default: {FULL.rounds}."
)
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--keep", type=click.Path(file_okay=False, path_type=Path), help="A new folder for the data and the logs."
)
def main(short: bool, jobs: int | None, rounds: int | None, seed: int, keep: Path | None) -> None:
    if keep is not None and keep.exists():
        raise click.BadParameter(f"{keep} exists already.", param_hint="--keep")
    plan, began = SHORT if short else FULL, time.monotonic()
    plan = replace(plan, submissions=jobs or plan.submissions, rounds=rounds or plan.rounds)
    if plan.submissions < (least := _LEAST_FOR_A_FAULT * len(plan.faults) * plan.rounds):
        raise click.BadParameter(f"These faults need at least {least} jobs to strike.", param_hint="--jobs")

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
