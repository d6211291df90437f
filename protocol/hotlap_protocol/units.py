"""Quantities as people read them."""

from collections.abc import Mapping

_PREFIXES = (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))


def format_seconds(seconds: float) -> str:
    """Four significant digits in the unit that fits: `5.632 µs`, `530.1 µs`, `1.250 s`."""
    rounded = float(f"{seconds:.4g}")
    unit, scale = ("s", 1.0) if rounded >= 1 else ("ms", 1e3) if rounded >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    whole_digits = len(str(int(round(rounded * scale, 6))))
    return f"{value:.{max(0, 4 - whole_digits)}f} {unit}"


def format_throughput(per_second: float, unit: str) -> str:
    """`51.20 TFLOP/s`, `812.5 GB/s`. A problem's own unit always counts in billions: `97,656 Gu32ops/s`."""
    prefix, scale = "G", 1e9
    if unit in ("FLOP", "B"):
        fitting = (step for step in _PREFIXES if float(f"{per_second:.4g}") >= step[1])
        prefix, scale = next(fitting, ("", 1.0))
    return f"{_digits(per_second / scale, 4)} {prefix}{unit}/s"


def format_ratio(ratio: float) -> str:
    """Three significant digits: `0.512x`, `12.3x`, `1,234x`."""
    return f"{_digits(ratio, 3)}x"


def describe_parameters(parameters: Mapping[str, object]) -> str:
    """Such as `BLOCK=128, UNROLL=true`."""
    return ", ".join(
        f"{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in parameters.items()
    )


def _digits(value: float, significant: int) -> str:
    exponent = int(f"{value:.{significant - 1}e}".partition("e")[2] or 0)
    return f"{value:,.{max(0, significant - 1 - exponent)}f}"
