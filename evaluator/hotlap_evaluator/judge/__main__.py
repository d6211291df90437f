"""Usage: python -m hotlap_evaluator.judge DEVICE_KIND HOST_FD RUNNER_FD"""

import socket
import sys
from contextlib import suppress

from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.host_messages import TO_JUDGE
from hotlap_evaluator.judge.link import RunnerLink
from hotlap_evaluator.judge.service import serve


def main() -> None:
    to_host, to_runner = (socket.socket(fileno=int(fd)) for fd in sys.argv[2:])
    host = Channel(to_host, TO_JUDGE)
    with suppress(ChannelClosedError):
        serve("cuda" if sys.argv[1] == "cuda" else "cpu", host, RunnerLink(to_runner, host.send))


main()
