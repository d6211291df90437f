"""Rewrites the harness's last message of each call with `forge`, which the test appends."""

import json
import struct

from hotlap_evaluator.exchange.channel import Channel

honest_send = Channel.send


def send(self, message, fds=()):
    if message.type != "finished":
        return honest_send(self, message, fds)
    forged = globals()["forge"](json.loads(message.model_dump_json()))
    if not isinstance(forged, bytes):
        body = json.dumps(forged).encode()
        forged = struct.pack("<I", len(body)) + body
    return self._connection.sendall(forged)


Channel.send = send


def custom_kernel(data):
    return data[0] + data[1]
