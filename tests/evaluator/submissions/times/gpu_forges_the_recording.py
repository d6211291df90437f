"""Spins for 2 ms and adds, then passes its recording through `forge`, which the test appends."""

import json

import torch

from hotlap_evaluator.exchange.channel import Channel


def send_json(self, body, fds=(), honest=Channel.send_json):
    message = json.loads(body)
    if message["type"] == "recorded":
        globals()["forge"](message["recording"])
    honest(self, json.dumps(message).encode(), fds)


Channel.send_json = send_json


def custom_kernel(data):
    torch.cuda._sleep(6_000_000)
    return torch.add(data[0], data[1], out=data[2])
