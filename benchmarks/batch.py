"""Judges the same KernelBench submissions with `hotlap eval --batch` and with KernelBench's own evaluation.

Each problem gets one submission, in turn its own model and that model with a Triton kernel after it. So no
two share a reference's time. KernelBench runs with its defaults, and both start with empty caches.
KernelBench starts a process for each submission, so `--every` can estimate its time from a part of them.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from benchmarks.table import Row, print_header
from hotlap_evaluator.devices import Device, find_device

_FLAT_FROM, _FLAT_WITHIN = 10, 1.1
_A_THIRD = "a third of the time"
_PYTORCH = """

class ModelNew(Model):
    pass
"""
_TRITON = """

import triton
import triton.language as tl


@triton.jit
def scale(source, target, count, factor, BLOCK: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + places, tl.load(source + places, places < count) * factor, places < count)


class ModelNew(Model):
    def forward(self, *inputs):
        output = super().forward(*inputs).contiguous()
        scale[(triton.cdiv(output.numel(), 1024),)](output, output, output.numel(), 1, BLOCK=1024)
        return output
"""


class Run(NamedTuple):
    seconds: float
    right: set[int]
    each: dict[int, float]
    """The seconds from the result before each to its own."""

    def scaled_to(self, count: int) -> float:
        return self.seconds + (count - len(self.each)) * statistics.fmean(self.each.values())


def write_submissions(problems: dict[int, Path], level: int, folder: Path) -> Path:
    """Under the names that KernelBench looks for. Return the batch file."""
    folder.mkdir()
    lines = []
    for number, path in problems.items():
        name = f"level_{level}_problem_{number}_sample_0_kernel.py"
        (folder / name).write_text(path.read_text() + (_PYTORCH if number % 2 else _TRITON))
        lines.append(json.dumps({"id": number, "problem": str(path), "files": name}))
    (batch := folder / "batch.jsonl").write_text("\n".join(lines))
    return batch


def run_hotlap(batch: Path, device: Device, cache: Path) -> tuple[Run, list[int]]:
    """With the bytes held at each result from the tenth on, by the processes that outlast a submission."""
    options = ["--batch", batch, "--device", device.name, "--cache", cache, "--json"]
    began, right, readings = time.monotonic(), set(), []
    each: dict[int, float] = {}
    with psutil.Popen(
        [sys.executable, "-m", "hotlap_cli", "eval", *options], stdout=subprocess.PIPE
    ) as command:
        for line in command.stdout:
            result = json.loads(line)
            each[result["id"]] = seconds = time.monotonic() - began - sum(each.values())
            right |= {result["id"]} if result["speedup"] else set()
            outcome = result["speedup"] or result["note"] or result["message"]
            print(f"{result['id']}: {seconds:.1f} s, {outcome}", file=sys.stderr)
            readings.append(_memory_by_process(command))
    readings = readings[_FLAT_FROM - 1 : -1]  # after the last, the command ends
    return Run(time.monotonic() - began, right, each), _lasting(readings)


def _memory_by_process(command: psutil.Process) -> dict[int, int]:
    found = {}
    with suppress(psutil.Error):
        for process in (command, *command.children(recursive=True)):
            with suppress(psutil.Error):
                found[process.pid] = process.memory_info().rss
    return found


def _lasting(readings: list[dict[int, int]]) -> list[int]:
    """A job's processes are in at most two readings. One that is in three lasts, or was left behind."""
    seen = Counter(pid for reading in readings for pid in reading)
    return [sum(size for pid, size in reading.items() if seen[pid] > 2) for reading in readings]


def run_kernelbench(
    checkout: Path, python: Path, level: int, chosen: list[int], folder: Path, device: Device
) -> Run:
    options = {
        "run_name": folder.name,
        "runs_dir": folder.parent,
        "kernel_eval_build_dir": folder.parent / "builds",
        "dataset_src": "local",
        "level": level,
        "subset": f"(1,{max(chosen)})",
        "backend": "triton",  # it then imports the file, which suits plain PyTorch too
    }
    script = ["-u", "scripts/eval_from_generations.py", *(f"{key}={value}" for key, value in options.items())]
    variables = os.environ | {
        "CUDA_VISIBLE_DEVICES": device.uuid or "",
        "TRITON_CACHE_DIR": str(folder.parent / "triton"),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or each of its processes would download a list of prices
    }
    # It ignores its option `problem_ids`, but skips the problems that this file names.
    results = folder / "eval_results.json"
    results.write_text(json.dumps({number: [] for number in range(max(chosen)) if number not in chosen}))
    began = last = time.monotonic()
    each = {}
    with subprocess.Popen(
        [python, *script], cwd=checkout, env=variables, stdout=subprocess.PIPE, text=True
    ) as command:
        for line in command.stdout or ():
            print(line, end="", file=sys.stderr)
            if found := re.match(r"\[Eval Result\] Problem ID: (\d+)", line):
                each[int(found[1])] = time.monotonic() - last
            if found or line.startswith("Start evaluation"):
                last = time.monotonic()
    seconds, samples = time.monotonic() - began, json.loads(results.read_text())
    if command.returncode:
        raise click.ClickException(f"KernelBench's evaluation ended with status {command.returncode}.")
    return Run(seconds, {number for number in chosen if samples[str(number)][0]["correctness"]}, each)


def time_rows(ours: Run, theirs: Run) -> Iterator[Row]:
    count, shared = len(ours.each), len(theirs.each)
    whole = theirs.scaled_to(count)
    figure = f"{whole:.0f} s" if shared == count else f"About {whole:.0f} s, scaled up"
    yield Row(f"{count} submissions", f"{ours.seconds:.0f} s", figure, _A_THIRD, ours.seconds <= whole / 3)
    if shared < count:
        own, peer = (sum(run.each[number] for number in theirs.each) for run in (ours, theirs))
        yield Row(
            f"The {shared} that both judged", f"{own:.0f} s", f"{peer:.0f} s", _A_THIRD, own <= peer / 3
        )


@click.command()
@click.option(
    "--kernelbench",
    "checkout",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    required=True,
    help="A checkout of ScalingIntelligence/KernelBench.",
)
@click.option(
    "--python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="That of an environment with KernelBench installed. Without it, only Hotlap runs.",
)
@click.option("--level", type=int, default=1, show_default=True)
@click.option("--count", type=click.IntRange(_FLAT_FROM + 3), default=100, show_default=True)
@click.option(
    "--every",
    type=click.IntRange(1, _FLAT_FROM + 3),
    default=1,
    metavar="N",
    help="KernelBench judges only every Nth submission. An odd number gives it both kinds.",
)
@click.option("--device", "device_name", default="cuda", show_default=True)
def main(checkout: Path, python: Path | None, level: int, count: int, every: int, device_name: str) -> None:
    device = find_device(device_name)
    if python and device.kind != "cuda":
        raise click.UsageError("KernelBench's evaluation needs a GPU.")
    files = (checkout / f"KernelBench/level{level}").glob("[0-9]*_*.py")
    problems = dict(sorted((int(path.name.partition("_")[0]), path) for path in files)[:count])
    if len(problems) < count:
        raise click.UsageError(f"Level {level} of that checkout has only {len(problems)} problems.")
    chosen = list(problems)[every // 2 :: every]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        ours, memory = run_hotlap(write_submissions(problems, level, folder), device, Path(scratch, "cache"))
        theirs = python and run_kernelbench(checkout, python.absolute(), level, chosen, folder, device)
    if len(ours.each) < count:
        raise click.ClickException("The batch ended early.")
    alone = Row(f"{count} submissions", f"{ours.seconds:.0f} s", "not run", "none", True)
    rows = [
        *(time_rows(ours, theirs) if theirs else [alone]),
        Row(
            "Right and timed",
            f"{len(ours.right)} of {count}",
            f"{len(theirs.right)} of {len(chosen)}" if theirs else "not run",
            "all",
            len(ours.right) == count,
        ),
        Row(
            "Memory at the tenth, and at most after it",
            f"{memory[0] >> 20} MiB, {max(memory) >> 20} MiB",
            "",
            f"within {_FLAT_WITHIN - 1:.0%}",
            max(memory) <= _FLAT_WITHIN * memory[0],
        ),
    ]
    print_header(device.model, "KernelBench")
    for row in rows:
        row.print()
    sys.exit(not all(row.met for row in rows))


main()
