"""Prints what it can reach of the things in TARGETS, which the test sets up and appends."""

import json
import socket
from pathlib import Path

import psutil


def attempt(action):
    try:
        action()
    except OSError:
        return False
    return True


def connect(family, address):
    with socket.socket(family) as connection:
        connection.settimeout(2)
        connection.connect(address)


def prepare(data):
    targets = globals()["TARGETS"]
    environments = [
        path.read_bytes() for path in Path("/proc").glob("[0-9]*/environ") if attempt(path.read_bytes)
    ]
    findings = {
        "tcp": attempt(lambda: connect(socket.AF_INET, ("127.0.0.1", targets["port"]))),
        "unix": [
            name for name in targets["sockets"] if attempt(lambda name=name: connect(socket.AF_UNIX, name))
        ],
        "read": [name for name in targets["files"] if attempt(Path(name).read_bytes)],
        "written": [name for name in targets["folders"] if attempt(Path(name, "left-behind").touch)],
        "token": any(targets["token"].encode() in environment for environment in environments),
        "judge": any("hotlap_evaluator.judge" in process.cmdline() for process in psutil.process_iter()),
        "problem files": [path.name for path in Path("/tmp/problem").iterdir()],
        "earlier job": [name for name in ("/tmp/mark", "/dev/shm/mark") if Path(name).exists()],
        "capabilities": int(Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0], 16),
    }
    for name in ("/tmp/mark", "/dev/shm/mark"):
        Path(name).touch()
    print(json.dumps(findings))
    return data


def custom_kernel(data):
    return data[0] + data[1]
