"""`hotlap eval`: the workers' evaluator, with no server."""

import sys
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from hotlap_cli import programs
from hotlap_cli.report_table import print_report
from hotlap_evaluator.devices import Device, DeviceError, find_device, find_devices
from hotlap_evaluator.evaluator import Evaluator
from hotlap_evaluator.plan import plan_cases
from hotlap_evaluator.problems import ProblemError, load_problem
from hotlap_evaluator.sandbox import SandboxError
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.intake import IntakeError, make_bundle, read_uploads
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Mode, Progress, Report, Verdict


class _BadCallError(click.ClickException):
    exit_code = 2


@click.command("eval")
@click.argument("problem_name", metavar="PROBLEM")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--device", "device_name", metavar="cpu|cuda|cuda:N", help="Default: the first GPU, or else the CPU."
)
@click.option("--mode", type=click.Choice([mode.value for mode in Mode]), default="ranked", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    problem_name: str, paths: tuple[Path, ...], device_name: str | None, mode: str, as_json: bool
) -> None:
    """Judge a submission here, with no server.

    PROBLEM is a reference problem's name, or a folder in Hotlap's or GPU MODE's format. The exit status is 0
    if the submission passed, 1 for any other verdict, and 2 if it could not be judged as asked.
    """
    try:
        problem = load_problem(problem_name)
        submission = make_bundle(read_uploads(paths))
        device = find_device(device_name) if device_name else _default_device(problem)
        _require_fit(problem, device, Mode(mode))
        report = _evaluate(problem, submission, device, Mode(mode))
    except (ProblemError, IntakeError, DeviceError, SandboxError, programs.ProgramError) as error:
        raise _BadCallError(str(error)) from error
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    else:
        print_report(report, Console(width=None if sys.stdout.isatty() else 160))
    sys.exit(0 if report.verdict is Verdict.PASSED else 1)


def _default_device(problem: Problem) -> Device:
    cpu, *gpus = find_devices()
    return gpus[0] if gpus and problem.manifest.hardware != (cpu.hardware,) else cpu


def _require_fit(problem: Problem, device: Device, mode: Mode) -> None:
    """The manifest's hardware list says which boards exist, and does not bind a local run."""
    if not plan_cases(problem.manifest, mode, device.kind):
        raise ProblemError(f"{problem.manifest.slug} has no cases for {device.name} in {mode} mode.")


def _evaluate(problem: Problem, submission: Bundle, device: Device, mode: Mode) -> Report:
    bwrap = programs.bubblewrap()
    with (
        Console(stderr=True).status("starting") as status,
        Evaluator(device, bwrap, keep_warm=False) as evaluator,
    ):

        def show(progress: Progress) -> None:
            status.update(Text(" ".join(filter(None, (progress.phase or "starting", progress.case)))))

        return evaluator.evaluate(problem, submission, mode, on_progress=show)
