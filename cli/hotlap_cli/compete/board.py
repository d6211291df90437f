"""`hotlap board`."""

from collections.abc import Iterator
from typing import Any

import click

from hotlap_cli.common.client import Site, competitor_options
from hotlap_client.errors import ClientError
from hotlap_protocol.plaintext.report import describe_interval
from hotlap_protocol.plaintext.tables import Line, Table
from hotlap_protocol.plaintext.timing import describe_board_method
from hotlap_protocol.units import format_ratio, format_seconds, format_throughput

_WORDS = ("", "Name", "Languages")


@click.command("board")
@click.argument("slug", metavar="PROBLEM")
@click.option("--hardware", metavar="NAME", help="Default: the problem's first.")
@click.option("--lang", "language", metavar="L", help="Only the entries that use this language.")
@click.option("--board", metavar="KIND", help="In a competition: live, frozen, final or practice.")
@click.option("--version", type=int, help="Of the problem. Default: the current one.")
@click.option("--method", metavar="NAME", help="The timing method. Default: that of the board which counts.")
@click.option("--cases", is_flag=True, help="Show each case's time.")
@click.option("--limit", default=20, show_default=True, help="How many entries.")
@click.option("--offset", default=0, help="How many entries to skip.")
@competitor_options
def command(site: Site, slug: str, hardware: str | None, cases: bool, **query: Any) -> None:
    """Show the leaderboard of PROBLEM, and your own row wherever it is."""
    if not (hardware := hardware or next(iter(site.problem(slug)["hardware"]), None)):
        raise ClientError(f"{slug} has no board yet, since no hardware that it runs on has joined.")
    board = site.board(slug, hardware=hardware, **query)
    site.show(board, _describe(board, query["offset"], cases))


def _describe(board: Any, offset: int, with_cases: bool) -> Iterator[Line | Table]:
    kind = "" if board["board"] == "open" else f", {board['board']} board"
    yield Line(f"{board['problem']} on {board['hardware']}, version {board['version']}{kind}", "title")
    if notice := describe_board_method(board):
        yield Line(notice, "warning")
    entries, own = list(board["entries"]), board["own"]
    own_id = own and own["submission_id"]
    if own and all(entry["submission_id"] != own_id for entry in entries):
        entries = sorted([*entries, own], key=lambda entry: entry["rank"])
    if not entries:
        yield Line("No entries here." if offset or board["language"] else "Nobody has ranked yet.")
        return
    rows = [_cells(entry, entry["submission_id"] == own_id, with_cases) for entry in entries]
    titles = [
        title for title in dict.fromkeys(t for row in rows for t in row) if any(r.get(title) for r in rows)
    ]
    figures = [title for title in titles if title not in _WORDS]
    yield Table(titles, [[row.get(title) for title in titles] for row in rows], figures)
    notes = ["> is you."] if own else []
    if any(entry["within_noise_of"] for entry in entries):
        notes.append("~ is within noise of a neighbour.")
    if (shown := offset + len(board["entries"])) < board["total"]:
        notes.append(f"There are {board['total']:,} entries. For the next, add --offset {shown}.")
    if notes:
        yield Line(" ".join(notes), "faint")


def _cells(entry: Any, is_own: bool, with_cases: bool) -> dict[str, object]:
    cells = {
        "": ">" * is_own,
        "Rank": f"{'~' * bool(entry['within_noise_of'])}{entry['rank']}",
        "Name": entry["name"],
        "Time": format_seconds(entry["score"]),
    }
    if with_cases:
        return cells | {case["name"]: format_seconds(case["seconds"]) for case in entry["cases"]}
    throughput = entry["throughput"]
    return cells | {
        "95% interval": describe_interval(entry["interval"]),
        "Speed-up": entry["speedup"] and format_ratio(entry["speedup"]),
        "Throughput": throughput and format_throughput(throughput["per_second"], throughput["unit"]),
        "Of limit": entry["share"] and f"{entry['share']:.0%}",
        "Languages": ", ".join(entry["languages"]),
        "Id": entry["submission_id"],
    }
