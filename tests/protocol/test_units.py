import pytest

from hotlap_protocol.units import format_ratio, format_throughput


@pytest.mark.parametrize(
    ("per_second", "unit", "text"),
    [
        (5.12e13, "FLOP", "51.20 TFLOP/s"),
        (8.125e11, "B", "812.5 GB/s"),
        (999.99e9, "B", "1.000 TB/s"),
        (12, "B", "12.00 B/s"),
        (312_500**2 / 1e-3, "u32ops", "97,656 Gu32ops/s"),
        (1.5e6, "u32ops", "0.001500 Gu32ops/s"),
    ],
)
def test_throughput(per_second, unit, text):
    assert format_throughput(per_second, unit) == text


def test_ratios():
    assert [format_ratio(ratio) for ratio in (0.5123, 9.999, 1234.4)] == ["0.512x", "10.0x", "1,234x"]
