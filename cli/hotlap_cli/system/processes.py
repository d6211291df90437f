"""Child processes that cannot outlive this one, and the signals that stop this one."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType

_PR_SET_PDEATHSIG = 1
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def python_module(module: str, *arguments: str) -> list[str]:
    """The command for `python -m`. `-P` keeps files in the current folder from shadowing imports."""
    return [sys.executable, "-P", "-m", module, *arguments]


def die_with_parent(signum: signal.Signals = signal.SIGKILL) -> Callable[[], None]:
    """A `preexec_fn`: the child gets `signum` when the thread that started it ends, even by kill -9."""
    prctl = ctypes.CDLL(None).prctl
    parent = os.getpid()

    def set_death_signal() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signum))
        if os.getppid() != parent:
            os._exit(1)

    return set_death_signal


def interrupt_on_stop_signals() -> None:
    """Raise KeyboardInterrupt at the first Ctrl-C, SIGTERM or hang-up. Later ones spare the clean-up."""
    interrupted = False

    def interrupt(_signum: int, _frame: FrameType | None) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    for signum in _STOP_SIGNALS:
        under_nohup = signum == signal.SIGHUP and signal.getsignal(signum) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(signum, interrupt)


def describe_exit(returncode: int) -> str:
    if returncode < 0:
        return f"was ended by signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exited with status {returncode}"
