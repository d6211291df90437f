"""`hotlap problem import`: other people's problems as folders of ours."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click
from pydantic import TypeAdapter, ValidationError

from hotlap_cli.common.output import echo_json
from hotlap_cli.organize.problem.slugs import check_slug
from hotlap_evaluator.problems.importing import Importer, Outcome
from hotlap_evaluator.problems.kernelbench import PRECISIONS
from hotlap_protocol.base import printable
from hotlap_protocol.competition import CompetitionError, parse_competition
from hotlap_protocol.hardware import HardwareName


def _hardware_names(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    names = [name for text in given for name in text.replace(",", " ").split()]
    try:
        return TypeAdapter(list[HardwareName]).validate_python(names)
    except ValidationError as error:
        raise click.BadParameter(
            f"{error.errors()[0]['input']!r} is not a name such as cpu, gpu or H100."
        ) from error


def _deadline(text: str) -> datetime | None:
    values = {"slug": "any", "title": "any", "problems": "any", "timezone": "UTC", "deadline": text}
    try:
        return parse_competition(values).deadline
    except CompetitionError as error:
        raise click.BadParameter(str(error)) from error


@click.command("import")
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--to",
    "-o",
    "target",
    metavar="DIR",
    default="imported",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a folder for each problem under this one.",
)
@click.option(
    "--hardware",
    metavar="TYPE",
    multiple=True,
    callback=_hardware_names,
    help="Have boards for this hardware type, whatever the source says. Repeatable.",
)
@click.option(
    "--library",
    "libraries",
    metavar="MODULE",
    multiple=True,
    help="The workers have this library, though this machine may not. Repeatable.",
)
@click.option("--prefix", metavar="TEXT", callback=check_slug, help="Put this before each problem's slug.")
@click.option(
    "--deadline",
    metavar="TIME",
    callback=lambda _context, _parameter, text: _deadline(text) if text else None,
    help="For a competition's problems that have none, in UTC. Default: ask.",
)
@click.option("--precision", type=click.Choice(PRECISIONS), help="For KernelBench's problems. Default: fp32.")
@click.option("--json", "as_json", is_flag=True, help="Print the outcomes as JSON.")
def command(
    sources: tuple[Path, ...],
    target: Path,
    hardware: list[str],
    libraries: tuple[str, ...],
    prefix: str | None,
    deadline: datetime | None,
    precision: str | None,
    as_json: bool,
) -> None:
    """Convert other people's problems to Hotlap's folders.

    SOURCE is a GPU MODE problem folder or competition file, a KernelBench file, a SOL-ExecBench problem
    folder, a flashinfer-bench definition or trace set, or a folder that holds such problems. The exit status
    is 0 if all were imported, 1 if some were refused, and 2 for a bad call.
    """

    def ask_deadline(slugs: Sequence[str]) -> datetime | None:
        if deadline or as_json or not sys.stdin.isatty():
            return deadline
        question = f"The deadline of {', '.join(slugs)}, in UTC, such as 2030-03-31 18:00"
        answer: datetime | None = click.prompt(question, value_proc=_deadline, err=True)
        return answer

    importer = Importer(target, hardware, libraries, prefix or "", ask_deadline, precision)
    outcomes = []
    for source in sources:
        for outcome in importer.run(source):
            outcomes.append(outcome)
            if not as_json:
                click.echo(printable(_describe(outcome)))
    if as_json:
        echo_json([asdict(outcome) for outcome in outcomes])
    else:
        click.echo(_summary(outcomes, target))
    sys.exit(0 if all(outcome.path for outcome in outcomes) else 1)


def _describe(outcome: Outcome) -> str:
    if outcome.path is None:
        named = (outcome.reason or "").startswith(outcome.source)
        return f"refused   {'' if named else f'{outcome.source}: '}{outcome.reason}"
    return "\n".join([f"imported  {outcome.path}", *(f"          {note}" for note in outcome.notes)])


def _summary(outcomes: list[Outcome], target: Path) -> str:
    problems = [outcome for outcome in outcomes if outcome.kind == "problem"]
    done = sum(outcome.path is not None for outcome in problems)
    lines = [f"Imported {done} of {len(problems)} problem{'s' * (len(problems) != 1)}."]
    if (folders := len({outcome.path for outcome in problems if outcome.path})) < done:
        lines.append(f"Some are the same as others, so they take {folders} folder{'s' * (folders != 1)}.")
    if any(outcome.kind == "competition" and outcome.path for outcome in outcomes):
        lines.append(
            "They stay hidden until the competition opens. Make it with `hotlap competition create FILE`."
        )
    if done:
        lines.append(
            f"Try each with `hotlap problem check FOLDER`, or send all: hotlap problem publish {target}"
        )
    return "\n".join(lines)
