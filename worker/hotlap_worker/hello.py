"""What a worker tells the site about itself."""

import hashlib
from typing import get_args

from hotlap_evaluator.devices import Device, local_runtime
from hotlap_evaluator.languages import installed_languages
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.job import BUILD_QUEUE, PROTOCOL_VERSION, BuilderHello, WorkerHello, queue_name


def runner_hello(device: Device) -> WorkerHello:
    languages = installed_languages(device.kind)
    return WorkerHello(
        hardware=device.hardware,
        model=device.model,
        target=device.target,
        languages=languages,
        queue=_queue(queue_name(device.hardware), device.target, sorted(languages)),
    )


def builder_hello(toolchain: str) -> BuilderHello:
    languages = {kind: installed_languages(kind) for kind in get_args(DeviceKind)}
    return BuilderHello(
        runtime=local_runtime(),
        toolchain=toolchain,
        languages=languages,
        queue=_queue(BUILD_QUEUE, local_runtime(), [sorted(names) for names in languages.values()]),
    )


def _queue(family: str, *abilities: object) -> str:
    """Only workers that can do the same share a queue, so none takes a wake-up for a job that it cannot."""
    return f"{family}.{hashlib.sha256(repr((abilities, PROTOCOL_VERSION)).encode()).hexdigest()[:8]}"
