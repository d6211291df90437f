"""The reaper: a fork of the fork server that makes one sandbox, forks the job into it and reports its end.

It stays outside the sandbox's process namespace, where the job can neither see nor signal it.
"""

import json
import os
import signal
import socket
import subprocess
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

from hotlap_evaluator.sandbox.inside.fork_hygiene import keep_only, reseed
from hotlap_evaluator.sandbox.inside.namespaces import Namespaces


def run_and_exit(function: Callable[[], object]) -> NoReturn:
    """A fork must never return into its parent's code."""
    status = 1
    try:
        function()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def keep(command: Sequence[str], job: Callable[..., object], news_fd: int, output: int, *fds: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    news = socket.socket(fileno=news_fd)
    for standard in (1, 2):
        os.dup2(output, standard)
    os.close(output)
    try:
        _placeholder, init_pid = _make_sandbox(command)
        init = os.pidfd_open(init_pid)
        python = _fork_into(Namespaces(init_pid), job, fds)
    except Exception:
        traceback.print_exc()
        news.send(b"failed")
        return
    socket.send_fds(news, [b"started"], [os.pidfd_open(os.getpid()), init, os.pidfd_open(python)])
    for fd in fds:
        os.close(fd)
    status = _await_status(python)
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(init, signal.SIGKILL)
    with suppress(OSError):
        news.send(b"%d" % status)
    with suppress(ChildProcessError):
        while True:  # the job can give us more children, and the sandbox lasts until they are reaped
            os.wait()


def _make_sandbox(command: Sequence[str]) -> tuple[subprocess.Popen[bytes], int]:
    """`cat` holds the namespaces open, and its echo shows that bubblewrap has finished with them."""
    info, info_end = os.pipe()
    placeholder = subprocess.Popen(
        [command[0], "--info-fd", str(info_end), *command[1:], "--", "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[info_end],
        bufsize=0,
    )
    os.close(info_end)
    assert placeholder.stdin
    assert placeholder.stdout
    with suppress(BrokenPipeError):
        placeholder.stdin.write(b"\n")
    if not placeholder.stdout.read(1):
        raise ChildProcessError(f"bubblewrap ended with status {placeholder.wait()}")
    with os.fdopen(info) as info_file:
        return placeholder, json.load(info_file)["child-pid"]


def _fork_into(namespaces: Namespaces, job: Callable[..., object], fds: Sequence[int]) -> int:
    """Return once the fork is confined."""
    confined, confined_end = os.pipe()
    namespaces.adopt_children()
    if (pid := os.fork()) == 0:
        run_and_exit(partial(_become_job, namespaces, confined_end, job, fds))
    os.close(confined_end)
    namespaces.close()
    if not os.read(confined, 1):
        raise ChildProcessError("the fork could not enter its sandbox")
    return pid


def _become_job(
    namespaces: Namespaces, confined: int, job: Callable[..., object], fds: Sequence[int]
) -> None:
    namespaces.enter()
    os.setsid()
    os.chdir("/tmp")
    keep_only([1, 2, confined, *fds])
    reseed()
    os.write(confined, b"\n")
    os.close(confined)
    job(*map(str, fds))


def _await_status(python: int) -> int:
    while True:
        pid, status = os.wait()
        if pid == python and not os.WIFSTOPPED(status):  # a process that asks to be traced reports stops
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
