"""Usage: python -m hotlap_evaluator.replayer DEVICE_KIND JUDGE_FD"""

import os
import signal
import socket
import sys
import traceback
from contextlib import suppress

from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.replayer_messages import TO_REPLAYER, Broken
from hotlap_evaluator.replayer.service import serve


def preload(device: str) -> None:
    pass


def main(device: str, judge_fd: str) -> None:
    """A process cannot use CUDA again after a kernel's fault, so a new fork takes over each time."""
    judge = Channel(socket.socket(fileno=int(judge_fd)), TO_REPLAYER)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(ChannelClosedError):
        while True:
            reader, writer = os.pipe()
            if (child := os.fork()) == 0:
                try:
                    serve(judge)
                except Exception as error:
                    traceback.print_exc()
                    os.write(writer, str(error).encode()[:300])
                finally:
                    os._exit(1)
            os.close(writer)
            hung = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGALRM
            said = os.read(reader, 300).decode(errors="replace")
            os.close(reader)
            judge.send(Broken(message="it did not finish" if hung else said or "the driver crashed"))


if __name__ == "__main__":
    main(*sys.argv[1:])
