"""Prints how soon each command starts, against a whole site. Run it when idle."""

import contextlib
import os
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

from tests.stack.harness import RIGHT, Up, environment

_TARGET_SECONDS = 0.3


def until_request(command: list[str], settings: dict[str, str], folder: Path) -> float:
    """From the launch until its first bytes arrive. The address is HTTPS, so the certificates are loaded."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        site = ["--site", f"https://127.0.0.1:{listener.getsockname()[1]}"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        began = time.perf_counter()
        with subprocess.Popen([*command, *site], env=settings, cwd=folder, **quiet) as process:
            try:
                with listener.accept()[0] as caller:
                    caller.recv(1)
                    return time.perf_counter() - began
            finally:
                process.kill()


def until_exit(command: list[str], settings: dict[str, str], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, env=settings, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def _processor_seconds() -> float:
    """Of the commands that have ended. Other work on the machine changes it least."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_table(
    program: str, runs: int, base: int, head: int, settings: dict[str, str], folder: Path
) -> None:
    lines = [
        "login --token {token}",
        "problems",
        "init vectoradd {folder} --lang triton",
        "submit {folder} --no-wait",
        "status",
        "status {head}",
        "cancel {id}",
        "board vectoradd",
        "compare {base} {head} --markdown",
    ]
    names = {"token": settings["TOKEN"], "base": base, "head": head}
    print(f"Medians of {runs} runs. Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.\n")
    print("| `hotlap` | Until its first request | Until it exits | Mean processor time | Starts in 0.3 s |")
    print("|---|---|---|---|---|")
    for line in lines:
        commands = [
            [program, *line.format(folder=f"run{run}", id=head + 1 + run, **names).split()]
            for run in range(runs)
        ]
        start = statistics.median(until_request(one, settings, folder) for one in commands)
        before = _processor_seconds()
        whole = statistics.median(until_exit(one, settings, folder) for one in commands)
        used = (_processor_seconds() - before) / runs
        shown = re.sub(r"{(\w+)}", lambda name: name[1].upper(), line)
        met = "met" if start < _TARGET_SECONDS else "MISSED"
        print(f"| `{shown}` | {start:.2f} s | {whole:.2f} s | {used:.2f} s | {met} |", flush=True)


@click.command(help=__doc__)
@click.option("--program", default=str(Path(sys.executable).with_name("hotlap")), show_default=True)
@click.option("--runs", default=9, show_default=True)
def main(program: str, runs: int) -> None:
    with tempfile.TemporaryDirectory() as name, Up(folder := Path(name), "--device", "cpu") as up:
        ada = up.user("ada")
        base, head = (ada.submit(f"{RIGHT.read_text()}\nversion = {number}\n") for number in (1, 2))
        assert all(ada.report(one)["score"] for one in (base, head))
        settings = environment(XDG_CONFIG_HOME=folder, NO_PROXY="*", TOKEN=ada.token)
        for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH"):
            settings.pop(name, None)
        until_exit([program, "login", up.url, "--token", ada.token], settings, folder)
        # With the worker held still, no judging competes for the processor, and the uploads stay queued.
        worker = up.child("--device")
        held = [worker, *worker.children(recursive=True)]
        try:
            for process in held:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            print_table(program, runs, base, head, settings, folder)
        finally:
            for process in held:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()


if __name__ == "__main__":
    main()
