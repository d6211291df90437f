"""`hotlap compare`."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click

from hotlap_cli.common.client import Site, competitor_options, tell
from hotlap_cli.common.lazy import BadCallError
from hotlap_cli.compete.following import SUBMISSION_ID
from hotlap_protocol.plaintext.tables import Line, Table, cell_text
from hotlap_protocol.plaintext.timing import TimingLabels
from hotlap_protocol.units import format_seconds

_FIGURES = ("Base", "Head", "Change")
_MARKS = {"only_base": "only in base", "only_head": "only in head", "within_noise": "within noise"}
_NOT_COMPARABLE = ("problem", "hardware", "method")
_MARKUP = re.compile(r"[\\`*_~|<>\[\]&$]")
_AUTOLINK = re.compile(r"(?<=[@#])|(?=://)|(?<=www)(?=\.)")


def _percent(text: str) -> float:
    if not 0 <= (percent := float(text.removesuffix("%"))) < math.inf:
        raise ValueError("it must be a number, 0 or more.")
    return percent


@click.command("compare")
@click.argument("ids", metavar="[BASE] HEAD", nargs=-1, required=True, type=SUBMISSION_ID)
@click.option("--markdown", is_flag=True, help="Print Markdown, as for a comment on a pull request.")
@click.option("--diff", "with_diff", is_flag=True, help="Also print what changed in the sources.")
@click.option(
    "--fail-on-regression",
    "limit",
    metavar="PERCENT",
    type=_percent,
    help="Exit with 1 if the score or a case is slower by more than this, and by more than noise.",
)
@competitor_options
def command(site: Site, ids: tuple[int, ...], markdown: bool, with_diff: bool, limit: float | None) -> None:
    """Compare the submission HEAD with BASE, by default your best other one.

    The exit status is 1 if HEAD did not pass or is a regression, and 2 if the two cannot be compared.
    """
    if len(ids) > 2:
        raise click.UsageError("Give one submission's id, or two.")
    if markdown and site.as_json:
        raise click.UsageError("Give --markdown or --json, not both.")
    base = ids[0] if len(ids) == 2 else None
    comparison = site.compare(ids[-1], base)
    status, ending = _check_for_regression(comparison, limit)
    parts = [*_describe(comparison), *([ending] if ending else [])]
    diffs = [_diff(file) for file in comparison["files"]] if with_diff else []
    site.show(comparison, _markdown(parts, diffs) if markdown else [*parts, *map(Line, diffs)])
    if ending and status == BadCallError.exit_code:
        raise BadCallError(ending.text)
    if ending and status and site.as_json:
        tell(ending.text)
    sys.exit(status)


def _changes(comparison: Any) -> list[Any]:
    return [change for change in (*comparison["cases"], comparison["score"]) if change]


def _check_for_regression(comparison: Any, limit: float | None) -> tuple[int, Line | None]:
    """The exit status and its reason. A check that has nothing to go by must not pass."""
    if (verdict := comparison["head"]["verdict"]) != "passed":
        return 1, Line(f"The head did not pass: {verdict.replace('_', ' ')}.", "bad")
    if limit is None:
        return 0, None
    if differs := [one["code"] for one in comparison["warnings"] if one["code"] in _NOT_COMPARABLE]:
        return 2, Line(f"No check for regressions: the two differ in {' and '.join(differs)}.", "bad")
    timed = [change for change in _changes(comparison) if change["percent"] is not None]
    if not timed:
        return 2, Line("No check for regressions: the two have no timed case in common.", "bad")
    if slower := [change for change in timed if change["mark"] == "slower" and change["percent"] > limit]:
        named = ", ".join(f"{change['name']} ({change['percent']:+.1f}%)" for change in slower)
        return 1, Line(f"Slower by more than {limit:g}%: {named}.", "bad")
    return 0, Line(f"No regression of more than {limit:g}%.", "good")


def _describe(comparison: Any) -> Iterator[Line | Table]:
    base, head = comparison["base"], comparison["head"]
    where = f"{head['problem']} on {head['hardware']}"
    yield Line(f"{where}: submission {head['id']} (head) against {base['id']} (base)", "title")
    labels = TimingLabels.of_changes(comparison["cases"])
    titles = ("Case", *_FIGURES, "Result", *["Timed"] * labels.are_known)
    rows = [
        (
            change["name"],
            *(side and format_seconds(side["seconds"]) for side in (change["base"], change["head"])),
            None if change["percent"] is None else f"{change['percent']:+.1f}%",
            _MARKS.get(change["mark"], change["mark"]),
            labels.label_change(change),
        )[: len(titles)]
        for change in _changes(comparison)
    ]
    yield Table(titles, rows, _FIGURES) if rows else Line("Neither has a timed case.")
    yield from (Line(reason, "warning") for reason in labels.reasons())
    for warning in comparison["warnings"]:
        yield Line(f"Warning: {warning['message']}", "warning")


def _diff(file: Any) -> str:
    return str(file["diff"] or f"{file['path']} was {file['change']}.").rstrip("\n")


def _markdown(parts: Iterable[Line | Table], diffs: Iterable[str]) -> str:
    blocks = []
    for part in parts:
        if isinstance(part, Line):
            stress = "**" if part.tone in ("title", "bad") else ""
            blocks.append(f"{stress}{_escaped(part.text)}{stress}")
        else:
            rule = ["---:" if title in part.figures else "---" for title in part.titles]
            rows = [part.titles, rule, *(map(_escaped, row) for row in part.rows)]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    for diff in diffs:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", diff))])
        blocks.append(f"{fence}diff\n{diff}\n{fence}")
    return "\n\n".join(blocks)


def _escaped(cell: object) -> str:
    """With a zero-width space where GitHub would make a mention or a link."""
    return _AUTOLINK.sub("\u200b", _MARKUP.sub(r"\\\g<0>", cell_text(cell)))
