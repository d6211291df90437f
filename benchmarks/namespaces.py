"""Namespaces for the mounts and networks of a benchmark. It needs no root, and leaves the host alone."""

import os
import shutil
import subprocess
import sys
from typing import Literal

import click

Kind = Literal["net", "mount"]
AS_ORDINARY_USER = ("unshare", "--map-user=1000", "--map-group=1000")
"""For a worker. Root's sandboxes switch to another user, and these namespaces have only one."""
_INSIDE = "BENCHMARK_IS_IN_NAMESPACE"
_TRIALS = {
    "net": "ip link add name here type veth peer name there",
    "mount": "mount -t tmpfs tmpfs /tmp",
}


def unshare(kind: Kind) -> list[str]:
    return ["unshare", "--map-root-user", f"--{kind}"]


def environment() -> dict[str, str]:
    """An ordinary user's PATH often lacks the folder of `ip`."""
    return os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}


def obstacle(kind: Kind) -> str | None:
    """Why they cannot be made here."""
    if shutil.which("unshare") is None:
        return "needs unshare, of util-linux"
    script = f"{_TRIALS[kind]} && {' '.join(AS_ORDINARY_USER)} true"
    trial = subprocess.run(
        [*unshare(kind), "sh", "-c", script], env=environment(), capture_output=True, text=True
    )
    return f"cannot make a {kind} namespace: {trial.stderr.strip()}" if trial.returncode else None


def enter(kind: Kind) -> None:
    """Start this program anew inside one, unless that has been done."""
    if _INSIDE not in os.environ:
        if reason := obstacle(kind):
            raise click.ClickException(f"This benchmark {reason}")
        command = [*unshare(kind), sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, environment() | {_INSIDE: "1"})
