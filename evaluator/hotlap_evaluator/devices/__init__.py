"""The processors that a job can run on."""

import platform
import re
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import pynvml

from hotlap_protocol.build import Target
from hotlap_protocol.hardware import CPU, DeviceKind

_VARIANTS = {"PCIE": "PCIe", "NVL": "NVL"}
_FILLER = re.compile(r"NVIDIA|Tesla|GeForce|Generation|HBM\w*|SXM\d*|\d+GB", re.IGNORECASE)


class DeviceError(Exception):
    """The named device is not on this machine."""


@dataclass(frozen=True)
class Device:
    kind: DeviceKind
    name: str
    """`cpu`, or `cuda:N` as nvidia-smi counts."""
    hardware: str
    model: str
    uuid: str | None = None
    nodes: tuple[Path, ...] = ()
    """The files under /dev that a sandbox needs."""
    architecture: str = ""
    """Such as `sm_90`. Empty for a CPU."""

    @property
    def target(self) -> Target:
        return Target(device=self.kind, architecture=self.architecture, runtime=local_runtime())


def local_runtime() -> str:
    """What a compiled extension is tied to."""
    python = "{}.{}".format(*sys.version_info)
    return f"{platform.machine()} python {python} torch {metadata.version('torch')}"


def hardware_type(model: str) -> str:
    """Shorten a card's name to its board's: `NVIDIA H100 80GB HBM3` is `H100`.

    Variants with another memory speed keep their mark, such as `H100-PCIe` and `A100-40GB`.
    """
    words = re.findall(r"[A-Za-z0-9]+", model)
    kept = [_VARIANTS.get(word.upper(), word) for word in words if not _FILLER.fullmatch(word)]
    if "A100" in kept and "40GB" in words:
        kept.append("40GB")
    return "-".join(kept)[:40] or "unnamed-gpu"


def find_devices() -> list[Device]:
    """Return the CPU, then each NVIDIA GPU."""
    return [_cpu(), *_gpus()]


def find_device(name: str) -> Device:
    if name == CPU:
        return _cpu()
    devices = find_devices()
    for device in devices:
        if name in (device.name, device.kind):
            return device
    raise DeviceError(
        f"There is no device {name!r} here. This machine has: {', '.join(d.name for d in devices)}."
    )


def _cpu() -> Device:
    named = re.search(r"^model name\s*:\s*(.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return Device("cpu", CPU, CPU, named[1] if named else platform.machine())


def _gpus() -> list[Device]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:  # no driver
        return []
    return [_gpu(index) for index in range(pynvml.nvmlDeviceGetCount())]


def _gpu(index: int) -> Device:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    model = pynvml.nvmlDeviceGetName(handle)
    nodes = ("nvidiactl", "nvidia-uvm", f"nvidia{pynvml.nvmlDeviceGetMinorNumber(handle)}")
    return Device(
        kind="cuda",
        name=f"cuda:{index}",
        hardware=hardware_type(model),
        model=model,
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        nodes=tuple(Path("/dev", node) for node in nodes),
        architecture="sm_{}{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
    )
