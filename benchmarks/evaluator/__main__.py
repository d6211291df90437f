"""Prints the table of docs/timing.md. Run it from the top of the checkout, on an idle GPU."""

from pathlib import Path

import click

from benchmarks.evaluator.contenders import Hotlap, Peer
from benchmarks.evaluator.rows import GROUPS, JOBS_IN_A_ROW, Setup
from hotlap_cli import programs
from hotlap_evaluator.devices import find_device
from hotlap_evaluator.evaluator import Evaluator

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--kernelbot", type=FOLDER, required=True, help="A checkout of gpu-mode/kernelbot.")
@click.option(
    "--reference-kernels", type=FOLDER, required=True, help="A checkout of gpu-mode/reference-kernels."
)
@click.option("--peer-jobs", type=click.IntRange(1), default=JOBS_IN_A_ROW, show_default=True)
@click.option("--honest-runs", type=click.IntRange(1), default=200, show_default=True)
@click.option(
    "--only", type=click.Choice(list(GROUPS)), multiple=True, help="Measure these groups of rows only."
)
def main(
    kernelbot: Path, reference_kernels: Path, peer_jobs: int, honest_runs: int, only: tuple[str, ...]
) -> None:
    folder = reference_kernels / "problems/pmpp_v2/vectoradd_py"
    device = find_device("cuda")
    print(f"{device.model}\n\n| | Hotlap | GPU MODE | Target | |\n|---|---|---|---|---|")
    with Evaluator(device, programs.bubblewrap()) as evaluator:
        setup = Setup(Hotlap(evaluator, folder), Peer(kernelbot, folder), folder, peer_jobs, honest_runs)
        for name in only or GROUPS:
            for *cells, met in GROUPS[name](setup):
                print("|", " | ".join([*cells, "met" if met else "MISSED"]), "|", flush=True)


main()
