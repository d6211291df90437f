"""Prints the build times of docs/capacity.md, from uploads to a whole site. Run it on an idle GPU."""

import statistics
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.evaluator.contenders import Peer
from benchmarks.table import GPUMODE_PROBLEM, Row, kernelbot_option, print_header, reference_kernels_option
from hotlap_evaluator.devices import find_device
from tests.stack.harness import VECTORADD, Competitor, Up

_UPLOADS = 3
_POLL_SECONDS = 0.02
_IDLE_SECONDS = 2  # for the worker to warm up its next sandboxes


class Trip(NamedTuple):
    seconds: float
    """From the upload to the verdict."""
    running: float
    """From the GPU worker's claim to the verdict."""
    building: float


def upload(user: Competitor, problem: str, hardware: str, name: str, source: str) -> Trip:
    time.sleep(_IDLE_SECONDS)
    form = {"files": {"files": (name, source)}, "data": {"hardware": hardware, "mode": "ranked"}}
    started = last_waiting = time.perf_counter()
    number = user.request("POST", f"/problems/{problem}/submissions", **form)["id"]
    while True:
        asked = time.perf_counter()
        state = user.state(number)
        if report := state["report"]:
            break
        if state["status"] != "running":
            last_waiting = asked
        time.sleep(_POLL_SECONDS)
    ended = time.perf_counter()
    if report["verdict"] != "passed":
        raise RuntimeError(f"{report['message']}\n{report['log']}")
    building = sum(phase["seconds"] for phase in report["phases"] if phase["name"] == "build")
    return Trip(ended - started, ended - last_waiting, building)


@click.command()
@kernelbot_option
@reference_kernels_option
def main(kernelbot: Path, reference_kernels: Path) -> None:
    folder = (reference_kernels / GPUMODE_PROBLEM).resolve()
    device = find_device("cuda")
    plain = (VECTORADD / "starters/solve.cu").read_text()
    inline = f"{(folder / 'solutions/correct/submission_cuda_inline.py').read_text()}\n# {uuid.uuid4()}"
    print_header(device.model)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # Postgres may run as another user
        with Up(Path(scratch), "--problem", folder) as site:
            user = site.user("benchmark")
            sources = [f"{plain}\n// {uuid.uuid4()}" for _ in range(_UPLOADS)]
            trips = [upload(user, "vectoradd", device.hardware, "solve.cu", source) for source in sources]
            seconds, _, building = map(statistics.median, zip(*trips, strict=True))
            ours = f"{seconds:.2f} s, {building:.2f} s of it building"
            Row(
                f"Plain `.cu`, upload to ranked verdict, median of {_UPLOADS}", ours, "", "8 s", seconds <= 8
            ).print()
            first, again = (
                upload(user, folder.name, device.hardware, "submission.py", inline) for _ in range(2)
            )
    peer = Peer(kernelbot, folder).run(inline).seconds
    ours = f"{first.running:.2f} s, after {first.building:.1f} s of building"
    Row("Inline CUDA holds the GPU", ours, f"{peer:.1f} s", "a tenth", first.running <= peer / 10).print()
    ours = f"{again.seconds:.2f} s to the verdict, {again.building:g} s of it building"
    Row("The same file again", ours, "", "no compiling", not again.building).print()


main()
