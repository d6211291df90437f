"""Charts as inline SVG. pygal lays them out, and our style sheets colour them."""

import math
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import pygal
from markupsafe import Markup
from pygal.etree import etree
from pygal.style import Style
from pygal.util import compute_scale

from hotlap_protocol.report import Timing
from hotlap_protocol.units import format_seconds

# pygal adds an import hook of an obsolete kind for its maps, which breaks tools that ask each hook in turn.
sys.meta_path[:] = [hook for hook in sys.meta_path if type(hook).__module__ != "pygal"]

_MAX_DOTS = 200
_LOGARITHMIC_FROM = 3
"""The ratio of the highest time to the lowest."""
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_CLOCK_STEPS = (
    *(_MINUTE * count for count in (1, 2, 5, 10, 30)),
    *(_HOUR * count for count in (1, 3, 6, 12)),
    *(_DAY * count for count in (1, 2, 7, 14, 30, 91, 182, 365)),
)
_STYLE = Style(label_font_size=11, major_label_font_size=11)

Ticks = list[dict[str, Any]]


class Step(NamedTuple):
    at: datetime
    seconds: float
    name: str


@lru_cache(maxsize=256)
def samples_chart(timing: Timing) -> Markup:
    """Each sample in the order taken, over the median and its interval."""
    last = len(timing.samples)
    kept = _thinned(list(enumerate(timing.samples, 1)))
    levels = (timing.median, timing.interval.low, timing.interval.high)
    place, ticks = _time_axis([*timing.samples, *levels])
    chart = _chart(
        360, 150, ticks, [{"value": x, "label": str(x)} for x in sorted({1, (last + 1) // 2, last})]
    )
    dots = [{"value": (x, place(y)), "tooltip": f"Sample {x}: {format_seconds(y)}"} for x, y in kept]
    chart.add("", dots, stroke=False)
    for level in levels:
        chart.add("", [(0.5, place(level)), (last + 0.5, place(level))], show_dots=False)
    summary = f"{last} samples from {format_seconds(timing.min)} to {format_seconds(timing.max)}"
    return _inline(chart, "samples", summary)


def record_chart(steps: tuple[Step, ...], end: datetime, width: int, height: int) -> Markup:
    """The record from the first step until `end`."""
    points = _thinned([(step.at.timestamp(), step.seconds, step) for step in steps])
    start = points[0][0]
    stop = max(end.timestamp(), points[-1][0] + _MINUTE)
    place, ticks = _time_axis([step.seconds for step in steps])
    chart = _chart(width, height, ticks, _clock_ticks(start, stop, width // 110))
    dots = [
        {
            "value": (x, place(y)),
            "tooltip": f"{step.name}: {format_seconds(y)}, {step.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        }
        for x, y, step in points
    ]
    chart.add("", dots, stroke=False, dots_size=3.5)
    held = pairwise([*points, (stop, 0.0, steps[-1])])
    chart.add("", [(x, place(one[1])) for one, later in held for x in (one[0], later[0])], show_dots=False)
    first, latest = (format_seconds(step.seconds) for step in (steps[0], steps[-1]))
    return _inline(chart, "records", f"The record over time, from {first} to {latest}")


def _thinned(points: list[Any]) -> list[Any]:
    """With the first, the last, the lowest and the highest."""
    extremes = {pick(range(len(points)), key=lambda index: points[index][1]) for pick in (min, max)}
    kept = {*range(0, len(points), math.ceil(len(points) / _MAX_DOTS)), len(points) - 1, *extremes}
    return [points[index] for index in sorted(kept)]


def _time_axis(times: Sequence[float]) -> tuple[Callable[[float], float], Ticks]:
    """Where a time is drawn, and the marks. pygal's own logarithmic scale labels only whole decades well."""
    low, high = min(times), max(times)
    if low > 0 and high / low >= _LOGARITHMIC_FROM:
        decades = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        digits = (1, 2, 5) if high / low >= 10 else (1, 1.5, 2, 3, 5, 7)
        marks = [mark for power in decades for m in digits if low <= (mark := m * 10.0**power) <= high]
        return math.log10, _labelled(marks[:: math.ceil(len(marks) / 5)], math.log10)
    unit = high or 1e-6
    margin = max(0, unit / 100 - (high - low)) / 2  # four digits must tell the marks apart

    def place(seconds: float) -> float:
        return seconds / unit

    return place, _labelled(compute_scale(max(0, low - margin), high + margin, False, None, 3, 5), place)


def _labelled(marks: Sequence[float], place: Callable[[float], float]) -> Ticks:
    return [{"value": place(mark), "label": format_seconds(mark)} for mark in marks]


def _clock_ticks(start: float, stop: float, most: int) -> Ticks:
    step = next((step for step in _CLOCK_STEPS if (stop - start) / step <= most), _CLOCK_STEPS[-1])
    form = (
        "%b %Y" if step > 30 * _DAY else "%b %d" if step >= _DAY else "%a %H:%M" if step > _HOUR else "%H:%M"
    )
    moments = range(math.ceil(start / step) * step, int(stop) + 1, step) or [int(start)]
    return [{"value": at, "label": datetime.fromtimestamp(at, UTC).strftime(form)} for at in moments]


def _chart(width: int, height: int, y_ticks: Ticks, x_ticks: Ticks) -> Any:
    return pygal.XY(
        width=width,
        height=height,
        y_labels=y_ticks,
        x_labels=x_ticks,
        style=_STYLE,
        margin=6,
        margin_right=24,
        truncate_label=-1,
        show_legend=False,
        css=[],
        js=[],
    )


def _inline(chart: Any, kind: str, summary: str) -> Markup:
    """Without what serves pygal's script and style, which the content security policy would refuse."""
    root: Element = chart.render_tree()
    for parent in list(root.iter()):
        for child in list(parent):
            is_tooltip = child.tag == "title" and parent.get("class") == "dots"
            if not is_tooltip and (
                child.tag not in ("g", "path", "text", "circle") or "style" in child.attrib
            ):
                parent.remove(child)
    view = root.attrib["viewBox"]
    root.attrib.clear()
    root.attrib.update({"class": f"chart {kind}", "viewBox": view, "role": "img", "aria-label": summary})
    return Markup(etree.tostring(root, encoding="unicode"))
