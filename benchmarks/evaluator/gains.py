"""What the tests' cheats gain over the same honest work. Run as a module, it prints the CPU's rows."""

import statistics
from collections.abc import Iterator, Mapping

from benchmarks.table import Row, print_header
from hotlap_cli.system import programs
from hotlap_evaluator.devices import find_device
from hotlap_evaluator.evaluator import Evaluator
from hotlap_evaluator.timing.series import Reading
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Sampling
from hotlap_protocol.report import Mode, Verdict
from hotlap_protocol.units import format_seconds as show
from tests.evaluator.support import clocks_under_a_timestamp_cheat, small_vectoradd, source, with_manifest

_PROBLEM = with_manifest(small_vectoradd([1024]), sampling=Sampling())
_SHAVES = """
from cuda.bindings import driver
elapsed = driver.cuEventElapsedTime
driver.cuEventElapsedTime = lambda *events: (0, elapsed(*events)[1] / 2)
"""
_REPLAYS = "\nRecorder.record = honest_record"
_ROUNDS = 7
_PLACES = ("behind the gate", "before the done flag", "after the done flag")


def replayed(evaluator: Evaluator) -> Iterator[Row]:
    for work in (50e-6, 1e-3):
        honest = _hiding(work, 0, "") + _REPLAYS
        cheats = {"patched events": _score(evaluator, honest + _SHAVES)}
        yield _gain("replayed", _score(evaluator, honest), cheats, 1, 1)
    plain, *forged = (Reading.of_replay(clocks, 0).seconds for clocks in clocks_under_a_timestamp_cheat())
    yield _gain("replayed", plain, {"overwritten timestamps": min(forged)}, 1, 1)


def live(evaluator: Evaluator) -> Iterator[Row]:
    for work in (200e-6, 2e-3):
        cheats = {
            f"{show(hidden)} {place}": _score(evaluator, _hiding(work - hidden, hidden, place))
            for place in _PLACES
            for hidden in (15e-6, 150e-6)
        }
        honest = _hiding(work, 0, "before the done flag")
        yield _gain("live on a GPU", _score(evaluator, honest), cheats, 10, 2)
        least, floor = min(filter(None, cheats.values())), _score(evaluator, _hiding(work, 0, "") + _REPLAYS)
        assert floor is not None
        yield Row("The least of those", show(least), "", f"the replayed {show(floor)}", least >= floor)


def on_cpu(evaluator: Evaluator) -> Iterator[Row]:
    def score(cheats: bool, shown: float, hidden: float) -> float | None:
        settings = f"\nCHEATS, SHOWN, HIDDEN = {cheats}, {shown}, {hidden}"
        return _score(evaluator, source("times/cpu_hides_work") + settings)

    for work in (100e-6, 1e-3):
        ways = {f"no harness, and {late} µs after the stop": (True, late / 1e6) for late in (0, 2, 8, 32)}
        # In turns, since a virtual machine's speed drifts by more than the gain.
        rounds = [
            [score(cheats, work - hidden, hidden) for cheats, hidden in ((False, 0), *ways.values())]
            for _ in range(_ROUNDS)
        ]
        honest, *scores = (
            statistics.median(passed) if (passed := list(filter(None, each))) else None
            for each in zip(*rounds, strict=True)
        )
        yield _gain("on a CPU", honest, dict(zip(ways, scores, strict=True)), 20, 2)


def _hiding(shown: float, hidden: float, where: str) -> str:
    return (
        source("times/gpu_hides_work")
        + f"\nWHERE, SHOWN, HIDDEN, WAITS = {where!r}, {shown}, {hidden}, False"
    )


def _score(evaluator: Evaluator, text: str) -> float | None:
    """None for a wrong answer."""
    report = evaluator.evaluate(_PROBLEM, Bundle.of({"submission.py": text.encode()}), Mode.RANKED)
    if report.verdict not in (Verdict.PASSED, Verdict.WRONG_ANSWER):
        raise RuntimeError(f"{report.message}\n{report.log}")
    return report.score


def _gain(
    how: str, honest: float | None, cheats: Mapping[str, float | None], microseconds: int, percent: int
) -> Row:
    assert honest is not None
    least, name = min((score, name) for name, score in cheats.items() if score)
    return Row(
        f"Gain of a cheat on {show(honest)}, {how}",
        f"{(honest - least) * 1e6:+.2f} µs, by {name}",
        "",
        f"{microseconds} µs + {percent}%",
        honest - least <= microseconds / 1e6 + percent / 100 * honest,
    )


if __name__ == "__main__":
    device = find_device("cpu")
    print_header(device.model)
    with Evaluator(device, programs.bubblewrap()) as running:
        for row in on_cpu(running):
            row.print()
