"""Prints the table of docs/timing.md. Run it from the top of the checkout, on an idle GPU."""

from pathlib import Path

import click

from benchmarks.evaluator.contenders import Hotlap, Peer
from benchmarks.evaluator.rows import GROUPS, REPEATS, Setup
from benchmarks.table import GPUMODE_PROBLEM, kernelbot_option, print_header, reference_kernels_option
from hotlap_cli.system import programs
from hotlap_evaluator.devices import find_device
from hotlap_evaluator.evaluator import Evaluator


@click.command()
@kernelbot_option
@reference_kernels_option
@click.option("--peer-jobs", type=click.IntRange(1), default=REPEATS, show_default=True)
@click.option("--honest-runs", type=click.IntRange(1), default=200, show_default=True)
@click.option(
    "--only", type=click.Choice(list(GROUPS)), multiple=True, help="Measure these groups of rows only."
)
def main(
    kernelbot: Path, reference_kernels: Path, peer_jobs: int, honest_runs: int, only: tuple[str, ...]
) -> None:
    folder = reference_kernels / GPUMODE_PROBLEM
    device = find_device("cuda")
    print_header(device.model)
    with Evaluator(device, programs.bubblewrap()) as evaluator:
        ours, peer = Hotlap(evaluator, folder), Peer(kernelbot, folder)
        setup = Setup(ours, peer, folder, kernelbot, peer_jobs, honest_runs)
        for name in only or GROUPS:
            for row in GROUPS[name](setup):
                row.print()


main()
