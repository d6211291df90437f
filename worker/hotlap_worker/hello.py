"""What a worker tells the site about itself."""

import hashlib
from typing import get_args

from hotlap_evaluator.devices import Device, local_runtime
from hotlap_evaluator.languages import installed_languages
from hotlap_protocol.features import known_features
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.job import BUILD_QUEUE, BuilderHello, WorkerHello, queue_name
from hotlap_protocol.report import Mode

_FEATURES = known_features()


def runner_hello(device: Device) -> WorkerHello:
    languages, modes = installed_languages(device.kind), tuple(mode.value for mode in Mode)
    return WorkerHello(
        hardware=device.hardware,
        model=device.model,
        target=device.target,
        languages=languages,
        modes=modes,
        queue=_queue(queue_name(device.hardware), device.target, sorted(languages), modes),
        features=_FEATURES,
    )


def builder_hello(toolchain: str) -> BuilderHello:
    languages = {kind: installed_languages(kind) for kind in get_args(DeviceKind)}
    return BuilderHello(
        runtime=local_runtime(),
        toolchain=toolchain,
        languages=languages,
        queue=_queue(BUILD_QUEUE, local_runtime(), [sorted(names) for names in languages.values()]),
        features=_FEATURES,
    )


def _queue(family: str, *abilities: object) -> str:
    """Only workers that can do the same share a queue, so none takes a wake-up for a job that it cannot."""
    return f"{family}.{hashlib.sha256(repr((abilities, _FEATURES)).encode()).hexdigest()[:8]}"
