import pytest

from hotlap_evaluator.devices import DeviceError, find_device, hardware_type
from hotlap_protocol.units import format_seconds


@pytest.mark.parametrize(
    ("model", "hardware"),
    [
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("NVIDIA H100 PCIe", "H100-PCIe"),
        ("NVIDIA A100-SXM4-80GB", "A100"),
        ("NVIDIA A100-PCIE-40GB", "A100-PCIe-40GB"),
        ("Tesla T4", "T4"),
        ("NVIDIA GeForce RTX 4090", "RTX-4090"),
    ],
)
def test_hardware_types(model, hardware):
    assert hardware_type(model) == hardware


def test_a_missing_device_lists_those_there_are():
    with pytest.raises(DeviceError, match=r"no device 'cuda:99' here\. This machine has: cpu"):
        find_device("cuda:99")


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (5.632e-6, "5.632 µs"),
        (530.14e-6, "530.1 µs"),
        (999.96e-6, "1.000 ms"),
        (0.01, "10.00 ms"),
        (1.25, "1.250 s"),
    ],
)
def test_times_as_text(seconds, text):
    assert format_seconds(seconds) == text
