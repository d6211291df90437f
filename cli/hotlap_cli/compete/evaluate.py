"""`hotlap eval`: the workers' evaluator, with no server."""

import sys
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from hotlap_cli.common import local_evaluator
from hotlap_cli.common.lazy import BadCallError
from hotlap_cli.common.output import echo
from hotlap_cli.common.saving import SaveError, prepare_folder, save
from hotlap_cli.system import programs
from hotlap_evaluator.devices import Device
from hotlap_evaluator.evaluator import Evaluator
from hotlap_evaluator.problems import ProblemError, load_problem
from hotlap_evaluator.timing.plan import plan_cases
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import ConfigError, describe_parameters, read_config, with_parameters
from hotlap_protocol.intake import IntakeError, make_bundle, read_uploads
from hotlap_protocol.plaintext.report import describe_progress, describe_report
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Mode, Progress, Report, Verdict

_BAD_CALLS = (*local_evaluator.BAD_CALLS, IntakeError, ConfigError, SaveError)


@click.command("eval")
@click.argument("problem_name", metavar="PROBLEM")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@local_evaluator.device_option
@click.option(
    "--mode", "mode_name", type=click.Choice([mode.value for mode in Mode]), help="Default: ranked."
)
@click.option("--rank-best", is_flag=True, help="Tune, then run the fastest configuration in ranked mode.")
@click.option(
    "--save",
    "save_folder",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Write a profile's files, or the fastest configuration, into this new or empty folder.",
)
@local_evaluator.cache_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    problem_name: str,
    paths: tuple[Path, ...],
    device_name: str | None,
    mode_name: str | None,
    rank_best: bool,
    save_folder: Path | None,
    cache: Path | None,
    as_json: bool,
) -> None:
    """Judge a submission here, with no server.

    PROBLEM is a reference problem's name, a folder in Hotlap's or GPU MODE's format, or a KernelBench file.
    PATH is a file, a folder, or a zip or tar.gz. The exit status is 0 if the submission passed, 1 for any
    other verdict, and 2 if it could not be judged as asked.
    """
    mode = Mode(mode_name or (Mode.TUNE if rank_best else Mode.RANKED))
    if rank_best and mode is not Mode.TUNE:
        raise click.UsageError(f"--rank-best tunes first, so it cannot go with --mode {mode}.")
    try:
        problem = load_problem(problem_name)
        submission = make_bundle(read_uploads(paths))
        device = local_evaluator.choose_device(device_name, problem)
        _require_fit(problem, device, mode)
        if mode is Mode.TUNE:
            read_config(submission).require_tune()
        if save_folder is not None:
            prepare_folder(save_folder)
        report = _evaluate(problem, submission, device, mode, rank_best, local_evaluator.build_cache(cache))
        if as_json:
            click.echo(report.model_dump_json(indent=2))
        else:
            echo(describe_report(report.model_dump()))
        _offer_files(report, submission, save_folder)
    except _BAD_CALLS as error:
        raise BadCallError(str(error)) from error
    sys.exit(0 if report.verdict is Verdict.PASSED else 1)


def _require_fit(problem: Problem, device: Device, mode: Mode) -> None:
    """The manifest's hardware list says which boards exist, and does not bind a local run."""
    if not plan_cases(problem.manifest, mode, device.kind):
        raise ProblemError(f"{problem.manifest.slug} has no cases for {device.name} in {mode} mode.")


def _evaluate(
    problem: Problem, submission: Bundle, device: Device, mode: Mode, rank_best: bool, cache: Path
) -> Report:
    bwrap = programs.bubblewrap()
    with (
        Console(stderr=True).status("starting") as status,
        Evaluator(device, bwrap, keep_warm=mode is Mode.TUNE, cache=cache) as evaluator,
    ):

        def show(progress: Progress) -> None:
            status.update(Text(describe_progress(progress.model_dump(exclude={"cases"}))))

        report = evaluator.evaluate(problem, submission, mode, on_progress=show)
        best = report.tuning.best if report.tuning and report.verdict is Verdict.PASSED else None
        if not rank_best or best is None:
            return report
        fastest = with_parameters(submission, best.parameters)
        ranked = evaluator.evaluate(problem, fastest, Mode.RANKED, on_progress=show)
    notes = (*report.notes, *ranked.notes, f"The ranked run used {describe_parameters(best.parameters)}.")
    return ranked.model_copy(update={"tuning": report.tuning, "notes": tuple(dict.fromkeys(notes))})


def _offer_files(report: Report, submission: Bundle, folder: Path | None) -> None:
    if folder is not None:
        lines = [f"Saved {path}" for path in save(report, submission, folder)]
        click.echo("\n".join(lines) or "This run made no files to save.", err=True)
    elif report.downloads:
        click.echo(f"To keep this run's files ({len(report.downloads)}), add --save DIR.", err=True)
