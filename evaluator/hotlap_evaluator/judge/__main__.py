"""Usage: python -m hotlap_evaluator.judge DEVICE_KIND HOST_FD RUNNER_FD [REPLAYER_FD]"""

import socket
import sys
from contextlib import suppress

import torch

from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.host_messages import TO_JUDGE
from hotlap_evaluator.judge.replay.link import ReplayerLink, find_cupti
from hotlap_evaluator.judge.runner_link import RunnerLink
from hotlap_evaluator.judge.service import serve
from hotlap_protocol.hardware import DeviceKind


def preload(device: DeviceKind) -> None:
    if device == "cuda":
        # GPU MODE's references call this, and it imports for seconds.
        torch.use_deterministic_algorithms(False)
        find_cupti()


def main(device: DeviceKind, *fds: str) -> None:
    to_host, to_runner, *to_replayer = (socket.socket(fileno=int(fd)) for fd in fds)
    host = Channel(to_host, TO_JUDGE)
    replayer = ReplayerLink(to_replayer[0], find_cupti()) if to_replayer else None
    with suppress(ChannelClosedError):
        serve(device, host, RunnerLink(to_runner, host.send), replayer)


if __name__ == "__main__":
    kind: DeviceKind = "cuda" if sys.argv[1] == "cuda" else "cpu"
    preload(kind)
    main(kind, *sys.argv[2:])
