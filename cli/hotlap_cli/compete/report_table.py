"""A report as `hotlap eval` shows it. Competitors' text is never read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hotlap_protocol.plaintext import report as plain_report
from hotlap_protocol.plaintext import tables
from hotlap_protocol.report import Progress, Report

_STYLES = {"faint": "dim", "title": "bold", "good": "green", "warning": "yellow", "bad": "bold red"}


def print_report(report: Report, console: Console) -> None:
    for part in plain_report.describe_report(report.model_dump()):
        if isinstance(part, tables.Line):
            console.print(_text(part), soft_wrap=True)
        else:
            console.print(_table(part))


def describe_progress(progress: Progress) -> str:
    return plain_report.describe_progress(progress.model_dump(exclude={"cases"}))


def _table(content: tables.Table) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in content.titles:
        table.add_column(title, overflow="fold", justify="right" if title in content.figures else "left")
    for row in content.rows:
        table.add_row(*map(_text, row))
    return table


def _text(cell: object) -> Text:
    if isinstance(cell, tables.Line):
        return Text(cell.text, _STYLES.get(cell.tone, ""))
    return Text(tables.cell_text(cell))
