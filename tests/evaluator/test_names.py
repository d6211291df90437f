import pytest

from hotlap_evaluator.devices import DeviceError, find_device, hardware_type
from hotlap_evaluator.languages import detect_languages
from hotlap_protocol.bundle import Bundle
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
    ("code", "languages"),
    [
        ("x = 'import triton'  # import triton", ("pytorch",)),
        ("from triton import language as tl", ("triton",)),
        ("import torch as t\n@t.compile\ndef f(): ...", ("torch.compile",)),
        ("from torch.utils import cpp_extension as e\ne.load_inline('m', '', cuda_sources='')", ("cuda",)),
        ("import torch.utils.cpp_extension\ntorch.utils.cpp_extension.load_inline('m', '')", ("c++",)),
        ("def broken(:", ("pytorch",)),
        ("import a\nx = a" + ".b" * 5000, ("pytorch",)),
        ("import triton\ntable = [" + "1," * 4_000_000 + "]", ("triton",)),
    ],
    ids=range(8),
)
def test_languages(code, languages):
    assert detect_languages(Bundle.of({"submission.py": code.encode()})) == languages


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
