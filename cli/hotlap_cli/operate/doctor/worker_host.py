"""What a machine needs to judge: a sandbox, compilers and its GPUs. It takes the `evaluator` extra."""

import os
import runpy
from importlib.metadata import distribution
from pathlib import Path

import pynvml

from hotlap_cli.operate.doctor.findings import Finding, Findings, failed, ok, skipped, warning
from hotlap_cli.system import programs
from hotlap_evaluator.build import Builder
from hotlap_evaluator.devices import Device, find_devices
from hotlap_evaluator.devices.monitor import CardError, GpuMonitor
from hotlap_evaluator.evaluator import Evaluator
from hotlap_evaluator.languages import installed_languages
from hotlap_evaluator.sandbox import SandboxError
from hotlap_protocol.hardware import DeviceKind

_DRIVER_NODE = Path("/dev/nvidiactl")
_COMPILERS: dict[DeviceKind, tuple[str, str]] = {
    "cpu": ("c++", "Install g++."),
    "cuda": ("cuda", "Install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME."),
}


def sandbox() -> Findings:
    if (bwrap := _bwrap()) is None:
        yield skipped("sandbox", "It needs bubblewrap.")
        return
    try:
        with Builder(bwrap):
            pass
    except (SandboxError, OSError) as error:
        remedy = (
            "Allow user namespaces: the sysctls user.max_user_namespaces, kernel.unprivileged_userns_clone "
            "and kernel.apparmor_restrict_unprivileged_userns, and a container's security profiles."
        )
        yield failed("sandbox", str(error), remedy)
    else:
        yield ok("sandbox", "One started.")


def compilers() -> Findings:
    for kind in dict.fromkeys(device.kind for device in find_devices()):
        languages = installed_languages(kind)
        yield ok("compilers", f"On {kind}: {', '.join(languages)}.")
        language, remedy = _COMPILERS[kind]
        if language not in languages:
            yield warning("compilers", f"This machine cannot compile {language}.", remedy)


def gpus() -> Findings:
    _, *cards = find_devices()
    if not cards and _DRIVER_NODE.exists():
        remedy = (
            "See what `nvidia-smi` says. After a driver's upgrade, reboot. In a container, pass the GPUs in."
        )
        yield failed("gpus", "There is an NVIDIA driver, but it shows no GPU.", remedy)
    elif not cards:
        yield ok("gpus", "There is none, so this machine judges only on `cpu`.")
    else:
        yield from _torch()
    for card in cards:
        yield from _card(card)


def _torch() -> Findings:
    """torch's `version.py` says what it was built for, without the seconds that importing it takes."""
    built = runpy.run_path(str(distribution("torch").locate_file("torch/version.py"))).get("cuda")
    driver = pynvml.nvmlSystemGetCudaDriverVersion() // 1000
    if built is None:
        yield failed("gpus", "This torch was built without CUDA.", f"Install a torch for CUDA {driver}.")
    elif int(built.partition(".")[0]) > driver:
        detail = f"This torch needs CUDA {built}, and the driver has only CUDA {driver}."
        yield warning("gpus", detail, "Upgrade the driver, unless CUDA's compatibility package is installed.")


def _card(card: Device) -> Findings:
    assert card.uuid is not None
    name, monitor = f"{card.name} ({card.model})", GpuMonitor(card.uuid)
    if closed := [str(node) for node in card.nodes if not os.access(node, os.R_OK | os.W_OK)]:
        remedy = "Make them readable and writable. `nvidia-modprobe -u -c 0` makes any that are missing."
        yield failed("gpus", f"{name}: this user cannot open {', '.join(closed)}.", remedy)
    elif others := monitor.foreign_processes(()):
        remedy = "Unless they are a Hotlap worker's, stop them: a shared card's times do not count."
        yield warning("gpus", f"{name} has processes on it: {others}.", remedy)
    elif monitor.throttled():
        yield warning("gpus", f"{name} is throttled.", "Check its cooling and its power.")
    else:
        yield ok("gpus", f"{name} judges as {card.hardware}, with driver {monitor.driver}.")
        yield _calibration(card, name)


def _calibration(card: Device, name: str) -> Finding:
    """Only on a card that is idle, as it would disturb a worker's."""
    if (bwrap := _bwrap()) is None:
        return skipped("gpus", f"{name}: its calibration needs bubblewrap.")
    try:
        with Evaluator(card, bwrap, keep_warm=False) as evaluator:
            found = evaluator.check_card().calibration
    except (SandboxError, CardError, OSError) as error:
        return failed("gpus", f"{name}: {error}", "A worker would set it aside. See what `nvidia-smi` says.")
    rates = f"copies {found.bytes_per_second / 1e9:,.0f} GB/s and computes {found.flops / 1e9:,.0f} GFLOP/s"
    return ok("gpus", f"{name} {rates} in a sandbox.")


def _bwrap() -> Path | None:
    try:
        bwrap = programs.locate(programs.BUBBLEWRAP)
    except programs.ProgramError:
        return None
    return bwrap if bwrap.exists() else None
