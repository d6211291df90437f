"""How a worker is told to stop: SIGTERM lets its job finish, and Ctrl-C does not."""

import signal
from types import FrameType


class Drain(KeyboardInterrupt):
    """Stop once the current job has ended."""


def raise_on_stop_signals() -> None:
    """Each is raised once, to spare the clean-up. A slot may get SIGTERM from its host and from init."""
    raised: set[type[KeyboardInterrupt]] = set()

    def interrupt(signum: int, _frame: FrameType | None) -> None:
        kind = Drain if signum == signal.SIGTERM else KeyboardInterrupt
        if not raised.intersection((kind, KeyboardInterrupt)):
            raised.add(kind)
            raise kind

    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        under_nohup = signum == signal.SIGHUP and signal.getsignal(signum) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(signum, interrupt)
