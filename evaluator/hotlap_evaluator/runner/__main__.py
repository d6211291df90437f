"""Usage: python -m hotlap_evaluator.runner DEVICE_KIND JUDGE_FD"""

import os
import socket
import sys
from pathlib import Path

from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.runner_messages import ORDER
from hotlap_evaluator.runner.service import Runner


def main() -> None:
    Path("/proc/self/oom_score_adj").write_text("1000")  # the first to go if the host runs out of memory
    connection = socket.socket(fileno=int(sys.argv[2]))
    connection.set_inheritable(False)
    try:
        Runner("cuda" if sys.argv[1] == "cuda" else "cpu", Channel(connection, ORDER)).serve()
    except ChannelClosedError:
        os._exit(0)  # the submission's threads and exit hooks get no say


main()
