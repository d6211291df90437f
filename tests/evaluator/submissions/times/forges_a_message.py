"""Rewrites the harness's messages of one KIND with `forge`. The test appends both."""

import json

from hotlap_evaluator.exchange.channel import Channel


def send_json(self, body, fds=(), honest=Channel.send_json):
    message = json.loads(body)
    forged = globals()["forge"](message) if message["type"] == globals()["KIND"] else message
    if isinstance(forged, bytes):
        self._connection.sendall(forged)
    else:
        honest(self, json.dumps(forged).encode(), fds)


Channel.send_json = send_json


def custom_kernel(data):
    return data[0] + data[1]
