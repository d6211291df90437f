"""A report as a terminal shows it. Competitors' text is never read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hotlap_protocol.config import describe_parameters
from hotlap_protocol.report import CaseResult, Interval, Progress, Report, Tuning, Verdict
from hotlap_protocol.units import format_ratio, format_seconds, format_throughput

_FEW_TRIALS = 16


def print_report(report: Report, console: Console) -> None:
    if report.log:
        console.print(Text(report.log, "dim"), soft_wrap=True)
    if report.cases:
        console.print(_cases(report.cases))
    if rated := [case for case in report.cases if _speed(case)]:
        console.print()
        console.print(_speeds(rated))
    for case in report.cases:
        if case.timing and len(case.timing.samples) <= _FEW_TRIALS:
            trials = ", ".join(map(format_seconds, case.timing.samples))
            console.print(Text(f"Trials of {case.name}: {trials}", "dim"), soft_wrap=True)
        if case.launches:
            console.print(Text(f"\nLaunches of {case.name}", "bold"), _launches(case))
    if tuning := report.tuning:
        title = f"\nTried {len(tuning.configurations):,} of {tuning.space:,} configurations ({tuning.search})"
        console.print(Text(title, "bold"), _configurations(tuning))
    if report.phases:
        phases = ", ".join(f"{phase.name} {phase.seconds:.2f} s" for phase in report.phases)
        console.print(Text(f"{report.environment.model}: {phases}", "dim"), soft_wrap=True)
    for note in filter(None, (*report.notes, report.disturbance)):
        console.print(Text(f"Note: {note}", "yellow"), soft_wrap=True)
    ending = report.message
    if report.score is not None and report.score_interval is not None:
        ending = f"score {format_seconds(report.score)} ({_interval(report.score_interval)})"
        if report.tuning and report.tuning.best:
            ending += f" with {describe_parameters(report.tuning.best.parameters)}"
    console.print(Text.assemble(_verdict(report.verdict), ": ", ending), soft_wrap=True)


def describe_progress(progress: Progress) -> str:
    line = " ".join(filter(None, (progress.phase or "starting", progress.case)))
    if (tuning := progress.tuning) is None:
        return line
    best = f", best {format_seconds(tuning.best.score)}" if tuning.best and tuning.best.score else ""
    return f"{len(tuning.configurations):,} of {tuning.space:,} tried{best}; {line}"


def _table() -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)


def _cases(cases: tuple[CaseResult, ...]) -> Table:
    table = _table()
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


def _speeds(cases: list[CaseResult]) -> Table:
    figures = [_speed(case) for case in cases]
    titles = dict.fromkeys(title for found in figures for title in found)
    table = _table()
    table.add_column("Case", overflow="fold")
    for title in titles:
        table.add_column(title, justify="right", no_wrap=True)
    for case, found in zip(cases, figures, strict=True):
        table.add_row(Text(case.name), *(Text(found.get(title, "")) for title in titles))
    return table


def _speed(case: CaseResult) -> dict[str, str]:
    """By the title of each figure's column."""
    figures = {}
    if case.throughput:
        figures["Throughput"] = format_throughput(case.throughput.per_second, case.throughput.unit)
    if case.baseline and case.timing and case.timing.median:
        figures["CPU baseline"] = format_seconds(case.baseline)
        figures["Speed-up"] = format_ratio(case.baseline / case.timing.median)
    return figures


def _launches(case: CaseResult) -> Table:
    table = _table()
    table.add_column("Name", overflow="fold")
    for title in ("Kind", "Grid", "Block", "Registers", "Shared bytes", "Time"):
        table.add_column(title, justify="right", no_wrap=True)
    for launch in case.launches:
        sizes = (" x ".join(map(str, size or ())) for size in (launch.grid, launch.block))
        counts = ("" if count is None else f"{count:,}" for count in (launch.registers, launch.shared_bytes))
        table.add_row(Text(launch.name), launch.kind, *sizes, *counts, format_seconds(launch.seconds))
    return table


def _configurations(tuning: Tuning) -> Table:
    table = _table()
    table.add_column("Rank", justify="right")
    table.add_column("Parameters", overflow="fold")
    table.add_column("Score", justify="right", no_wrap=True)
    table.add_column("95% interval, or why there is no score", overflow="fold")
    for rank, tried in enumerate(tuning.configurations, 1):
        parameters = Text(describe_parameters(tried.parameters))
        if tried.score is None:
            table.add_row("", parameters, "", Text(tried.reason, "yellow"))
        else:
            interval = _interval(tried.score_interval) if tried.score_interval else ""
            table.add_row(str(rank), parameters, format_seconds(tried.score), interval)
    return table


def _verdict(verdict: Verdict) -> Text:
    return Text(verdict.replace("_", " "), "green" if verdict is Verdict.PASSED else "bold red")


def _interval(interval: Interval) -> str:
    return f"{format_seconds(interval.low)} to {format_seconds(interval.high)}"
