"""A report as a terminal shows it. Competitors' text is never read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hotlap_protocol.report import CaseResult, Interval, Report, Verdict
from hotlap_protocol.units import format_seconds


def print_report(report: Report, console: Console) -> None:
    if report.log:
        console.print(Text(report.log, "dim"), soft_wrap=True)
    if report.cases:
        console.print(_cases(report.cases))
    if report.phases:
        phases = ", ".join(f"{phase.name} {phase.seconds:.2f} s" for phase in report.phases)
        console.print(Text(f"{report.environment.model}: {phases}", "dim"), soft_wrap=True)
    for note in filter(None, (*report.notes, report.disturbance)):
        console.print(Text(f"Note: {note}", "yellow"), soft_wrap=True)
    ending = report.message
    if report.score is not None and report.score_interval is not None:
        ending = f"score {format_seconds(report.score)} ({_interval(report.score_interval)})"
    console.print(Text.assemble(_verdict(report.verdict), ": ", ending), soft_wrap=True)


def _cases(cases: tuple[CaseResult, ...]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in ("Case", "Kind", "Result"):
        table.add_column(title, overflow="fold")
    if any(case.timing for case in cases):
        for title in ("Median", "95% interval", "Samples"):
            table.add_column(title, justify="right")
    for case in cases:
        cells: list[Text | str] = [Text(case.name), case.kind, _verdict(case.verdict)]
        if timing := case.timing:
            cells += [format_seconds(timing.median), _interval(timing.interval), str(len(timing.samples))]
        table.add_row(*cells)
    return table


def _verdict(verdict: Verdict) -> Text:
    return Text(verdict.replace("_", " "), "green" if verdict is Verdict.PASSED else "bold red")


def _interval(interval: Interval) -> str:
    return f"{format_seconds(interval.low)} to {format_seconds(interval.high)}"
