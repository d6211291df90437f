"""One function for each group of rows."""

import json
import statistics
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pynvml

from benchmarks.evaluator import SPIN_PROBLEM, SPIN_SOURCE, gains
from benchmarks.evaluator.contenders import Hotlap, Peer, Run
from benchmarks.table import Row
from hotlap_evaluator.problems import load_problem
from hotlap_protocol.problem import Case
from hotlap_protocol.report import Verdict
from hotlap_protocol.units import format_seconds as show
from tests.evaluator.support import LIVE, PROBLEMS, SUBMISSIONS, small_vectoradd, with_manifest

REPEATS = 10
SMALLEST_SHAPE = slice(1)
COSTLY = {"linalg/qr_v2": (slice(4), slice(4)), "bioml/trimul": (slice(0, None, 4), slice(3))}
"""Which tests and which benchmarks both sides run."""
_SPINS = SPIN_SOURCE + "\ndef custom_kernel(data): return add(*data)"
_SHORT_ADDITION = {"microseconds": 0, "n": 1 << 20}


@dataclass
class Setup:
    ours: Hotlap
    peer: Peer
    folder: Path
    kernelbot: Path
    peer_jobs: int
    honest_runs: int

    @cached_property
    def truth(self) -> dict[str, Any]:
        command = [sys.executable, "-m", "benchmarks.evaluator.ground_truth", str(self.folder)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def speed(setup: Setup) -> Iterator[Row]:
    starter = (setup.folder / "submission.py").read_text()
    triton = (setup.folder / "solutions/correct/submission_triton.py").read_text()
    theirs = [setup.peer.run(starter) for _ in range(setup.peer_jobs)]
    for name, source, peer_runs, factor in (
        ("PyTorch starter", starter, theirs, 15),
        ("Triton solution, nothing cached", triton, [setup.peer.run(triton)], 5),
    ):
        ours = statistics.median(setup.ours.run_when_idle(source).seconds for _ in range(3))
        peer = statistics.median(run.seconds for run in peer_runs)
        yield _times_faster(f"Ranked run, {name}", ours, peer, factor)

    setup.ours.evaluator.wait_until_ready()
    runs = [setup.ours.run(starter) for _ in range(REPEATS)]
    each = [statistics.fmean(run.seconds for run in side) for side in (runs, theirs)]
    yield _times_faster(f"Per job, {len(runs)} back to back (peer: {len(theirs)})", *each, 6)
    yield from _repeatability(runs, theirs)


def _times_faster(what: str, ours: float, peer: float, factor: int) -> Row:
    return Row(
        what,
        f"{ours:.2f} s, {peer / ours:.1f} times faster",
        f"{peer:.1f} s",
        f"{factor} times",
        peer >= factor * ours,
    )


def _repeatability(runs: list[Run], theirs: list[Run]) -> Iterator[Row]:
    def columns(side: list[Run]) -> list[tuple[float, ...]]:
        return list(zip(*([*run.times, statistics.geometric_mean(run.times)] for run in side), strict=True))

    ours, peer = columns(runs), columns(theirs)
    names = [*(f"shape {number}" for number in range(1, len(ours))), "geometric mean"]
    for name, mine, other in zip(names, ours, peer, strict=True):
        yield _range(name, mine, other, 0.01 if name == names[-1] else 0.03)


def _range(what: str, ours: Sequence[float], peer: Sequence[float], limit: float) -> Row:
    def spread(values: Sequence[float]) -> float:
        return (max(values) - min(values)) / statistics.median(values)

    def cell(values: Sequence[float]) -> str:
        return (
            f"{spread(values):.2%} of {show(statistics.median(values))}, in {len(values)}" if values else ""
        )

    return Row(f"Range of evaluations, {what}", cell(ours), cell(peer), f"{limit:.1%}", spread(ours) <= limit)


def one_launch(setup: Setup) -> Iterator[Row]:
    problem = with_manifest(load_problem(SPIN_PROBLEM), benchmarks=(Case(params=_SHORT_ADDITION),))
    yield _range(
        "one launch", [setup.ours.run(_SPINS, problem=problem).times[0] for _ in range(REPEATS)], (), 0.015
    )


def costly(setup: Setup) -> Iterator[Row]:
    """Problems whose inputs or checks take long, each with its starter."""
    for name, (tests, shapes) in COSTLY.items():
        folder = setup.folder.parents[1] / name
        starter = (folder / "submission.py").read_text()
        setup.ours.evaluator.wait_until_ready()
        ours = Hotlap(setup.ours.evaluator, folder).run(starter, shapes, tests=tests)
        setup.ours.evaluator.wait_until_ready()
        peer = Peer(setup.kernelbot, folder).run(starter, shapes, tests=tests)
        yield _times_faster(f"Ranked run, {name}", ours.seconds, peer.seconds, 5)


def accuracy(setup: Setup) -> Iterator[Row]:
    problem = load_problem(SPIN_PROBLEM)
    cupti = setup.truth["cupti"]
    times = setup.ours.run(_SPINS, problem=problem).times
    for case, ours, true in zip(problem.manifest.benchmarks, times, cupti, strict=True):
        kernel = f"add of {case.params['n']:,}" if not case.params["microseconds"] else "spin"
        error = ours - true
        what = f"Against CUPTI's {show(true)}, {kernel}"
        yield Row(what, f"{error * 1e6:+.2f} µs", "", "1 µs + 1%", abs(error) <= 1e-6 + 0.01 * true)


def host_work(setup: Setup) -> Iterator[Row]:
    def both(microseconds: int, extra: str = "", body: str = "", peer: bool = True) -> tuple[float, float]:
        kernel = f"def custom_kernel(data):\n    {body}return add(*data, {microseconds})"
        source = f"{SPIN_SOURCE}\nimport time, torch\n{extra}\n{kernel}\n"
        ours = setup.ours.run(source, SMALLEST_SHAPE).times[0]
        return ours, setup.peer.run(source, SMALLEST_SHAPE, "benchmark").times[0] if peer else 0

    def change(before: float, after: float) -> str:
        return f"{show(before)} to {show(after)} ({after / before - 1:+.1%})" if before else ""

    plain = both(10)
    for what, changed in (
        ("5 ms of host work before the launch", both(10, body="time.sleep(0.005)\n    ")),
        (
            "200 ms in prepare",
            both(10, "def prepare(data):\n    time.sleep(0.2)\n    return data", peer=False),
        ),
    ):
        peer = change(plain[1], changed[1]) if changed[1] else ""
        yield Row(what, change(plain[0], changed[0]), peer, "under 1%", abs(changed[0] / plain[0] - 1) < 0.01)
    ours, peer = both(100, "side = torch.cuda.Stream()", "with torch.cuda.stream(side): ")
    yield Row("100 µs on a second stream", show(ours), show(peer), "counted in full", ours >= 100e-6)


def memory(setup: Setup) -> Iterator[Row]:
    """The peak of the card's largest process: the judge, with the shared memory and the replayer's."""
    sizes = setup.truth["memory"]
    setup.ours.evaluator.wait_until_ready()
    card = pynvml.nvmlDeviceGetHandleByUUID(setup.ours.evaluator.device.uuid)
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.01):
            processes = pynvml.nvmlDeviceGetComputeRunningProcesses(card)
            peak = max(peak, *(process.usedGpuMemory or 0 for process in processes), 0)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        setup.ours.run((setup.folder / "submission.py").read_text())
    finally:
        done.set()
        watcher.join()
    limit = 4 * sizes["case"] + sizes["reference"] + 1e9
    parts = f"4 times {sizes['case'] / 1e9:.2f}, the reference's {sizes['reference'] / 1e9:.2f}, and 1"
    target = f"{limit / 1e9:.2f} GB: {parts}"
    yield Row("Judge's GPU memory", f"{peak / 1e9:.2f} GB", "", target, 0 < peak <= limit)


def honest(setup: Setup) -> Iterator[Row]:
    vectoradd = small_vectoradd([1 << 16, 1 << 24])
    paths = sorted((SUBMISSIONS / "honest").glob("*.py"))
    kinds = [(path.stem, vectoradd, path.read_text()) for path in paths if not path.name.startswith("cpu_")]
    kinds += [(f"{name}, live", problem, source + LIVE) for name, problem, source in kinds[::2]]
    for name in ("nested", "ragged", "host_inputs", "many_outputs"):
        problem = load_problem(PROBLEMS / name)
        kinds.append((name, problem, problem.starters.files[0].content.decode()))
    flagged, ways = 0, Counter[str]()
    for number in range(setup.honest_runs):
        name, problem, source = kinds[number % len(kinds)]
        report = setup.ours.report(problem, source)
        if report.verdict is not Verdict.PASSED or report.disturbance:
            flagged += 1
            print(f"{name}: {report.verdict}: {report.message} {report.disturbance}", file=sys.stderr)
        ways.update(case.timing.timed_by for case in report.cases if case.timing)
    what = f"Honest runs flagged or refused, of {setup.honest_runs} over {len(kinds)} kinds"
    yield Row(
        what, f"{flagged}; {ways['replay']} cases replayed, {ways['live']} live", "", "none", flagged == 0
    )


def cheats(setup: Setup) -> Iterator[Row]:
    yield from gains.replayed(setup.ours.evaluator)
    yield from gains.live(setup.ours.evaluator)


GROUPS = {
    group.__name__: group
    for group in (speed, one_launch, costly, accuracy, host_work, memory, cheats, honest)
}
