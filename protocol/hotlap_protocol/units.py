"""Quantities as people read them."""


def format_seconds(seconds: float) -> str:
    """Four significant digits in the unit that fits: `5.632 µs`, `530.1 µs`, `1.250 s`."""
    rounded = float(f"{seconds:.4g}")
    unit, scale = ("s", 1.0) if rounded >= 1 else ("ms", 1e3) if rounded >= 1e-3 else ("µs", 1e6)
    value = seconds * scale
    whole_digits = len(str(int(round(rounded * scale, 6))))
    return f"{value:.{max(0, 4 - whole_digits)}f} {unit}"
