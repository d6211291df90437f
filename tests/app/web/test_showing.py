"""Sources, diagnostics, diffs, charts and times as the pages show them."""

import html
import re
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from hotlap_app.core import time_words
from hotlap_app.web.common import charts, diffs, highlighting
from hotlap_app.web.common.listings import Listings
from hotlap_app.web.common.statements import statement_html
from hotlap_app.workflows.compare import sources
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.report import Interval, Timing
from tests.app.competing import Cup, hours
from tests.app.support import timed
from tests.app.web.test_pages import MARKUP, words
from tests.stack.harness import CHECKOUT

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def text_of(lines):
    return [html.unescape(re.sub("<.*?>", "", line)) for line in lines]


def listings(files):
    return Listings(Bundle.of({path: text.encode() for path, text in files.items()}).files)


def test_every_starter_is_coloured_to_its_end_and_keeps_its_text():
    files = (CHECKOUT / "reference_problems" / "vectoradd" / "starters").rglob("*.*")
    sources = {path: path.read_text() for path in files if path.suffix != ".pyc"}
    assert {path.suffix for path in sources} >= {".py", ".c", ".cpp", ".cu", ".mojo"}
    for path, text in sources.items():
        lines = highlighting.highlighted(f"{text}\nx = 1\n", path.name)
        assert text_of(lines[:-2]) == text.splitlines(), path
        assert lines[-1] == 'x = <span class="t-literal">1</span>', path


@pytest.mark.parametrize("path", ["a.py", "a.CU", "a.mojo", "a.ptx", "a.toml", "a.html"])
@pytest.mark.parametrize("text", [f'\n\n"""{MARKUP}\n/* {MARKUP} \t\n\n*/ é', f"{MARKUP} " * 500])
def test_source_stays_text(path, text):
    lines = highlighting.highlighted(text, path)
    assert text_of(lines) == text.split("\n")
    assert set(re.findall(r"<(\w+)", "".join(lines))) <= {"span"}


def test_what_takes_too_long_to_colour_is_shown_plain(monkeypatch):
    monkeypatch.setattr(highlighting, "_BUDGET_SECONDS", -1)
    assert highlighting.highlighted("if late: 1 < 2\n", "a.py") == ("if late: 1 &lt; 2",)


def test_long_sources_are_cut_with_a_notice():
    short, long, after = listings({"a.py": "x\n" * 3, "b.py": "y\n" * 20_000, "c.py": "z"}).files
    assert [(len(one.lines), one.is_cut) for one in (short, long, after)] == [
        (3, False),
        (9997, True),
        (0, True),
    ]


@pytest.mark.parametrize(
    ("log", "anchor", "shown"),
    [
        ("k.cu(2): error: identifier", "f1-L2", "k.cu(2)"),
        ("In file included from lib/k.cu:3,", "f2-L3", "lib/k.cu:3"),
        ("./k.cu:1:9: warning: x", "f1-L1", "k.cu:1:9"),
        ('  File "my kernél.py", line 3, in f', "f3-L3", 'my kernél.py", line 3'),
        ("ptxas k.cu, line 2; error   : x", "f1-L2", "k.cu, line 2"),
        ("/usr/include/k.cu:2: error", None, None),
        ("quick.cu:2: error", None, None),
        ("k.cu:4: error: past its end", None, None),
    ],
)
def test_a_place_in_a_log_links_to_its_line(log, anchor, shown):
    files = listings(dict.fromkeys(("k.cu", "lib/k.cu", "my kernél.py"), "a\nb\nc\n"))
    linked = files.linked(f"{log} {MARKUP}")
    assert re.findall(r'<a href="#(.*?)">(.*?)</a>', html.unescape(linked)) == (
        [(anchor, shown)] * bool(anchor)
    )
    assert text_of([linked]) == [f"{log} {MARKUP}"]


def test_errors_and_warnings_stand_beside_their_lines_once():
    files = listings({"k.cu": "a\nb\nc\n"})
    files.annotate(
        "k.cu(1): warning #177-D: unused\nk.cu:2:1: note: here\nk.cu(3): error: no\nk.cu(3): error: no"
    )
    files.annotate("In the build phase: k.cu(3): error: no", tone="bad")
    files.annotate("k.cu, line 2: IndexError: 7", tone="bad")
    assert files.files[0].notes == {
        1: [("warn", "warning #177-D: unused")],
        2: [("bad", "IndexError: 7")],
        3: [("bad", "error: no")],
    }


def test_a_diff_is_numbered_and_coloured_from_the_whole_files():
    head = '"""\n' + "if\n" * 8
    old, new = (
        Bundle.of({"a.py": f'{head}-- a\n"""\n'.encode()}),
        Bundle.of({"b.py": f'{head}@@\nb\n"""'.encode()}),
    )
    (diff,) = diffs.shown(sources.changes(old, new), old, new)
    assert (diff.path, diff.added, diff.removed, diff.is_cut) == ("b.py", 3, 2, False)
    assert [(*line[:3], *text_of([line.html])) for line in diff.lines[3:9]] == [
        (" ", 9, 9, "if"),
        ("-", 10, None, "-- a"),
        ("-", 11, None, '"""'),
        ("+", None, 10, "@@"),
        ("+", None, 11, "b"),
        ("+", None, 12, '"""'),
    ]
    assert diff.lines[3].html == '<span class="t-string">if</span>'


def test_code_in_a_statement_is_coloured():
    assert '<span class="t-keyword">return</span> a &lt; b' in statement_html("```python\nreturn a < b\n```")


def drawn(svg):
    """The dots' places, and the heights of the marks on the axis of times."""
    root = ElementTree.fromstring(svg)
    assert not re.search("style|script", svg)
    dots = [(float(dot.get("cx")), float(dot.get("cy"))) for dot in root.iter("circle")]
    (axis,) = (group for group in root.iter("g") if group.get("class", "").startswith("axis y"))
    marks = {
        mark.findtext("text"): float(mark.find("path").get("d").split()[1]) for mark in axis.findall("g")
    }
    assert all(0 <= x <= 760 and 0 <= y <= 170 for x, y in dots)
    assert len(marks) == len(axis.findall("g")) >= 2
    return dots, marks


def timing(*samples):
    low, high, median = min(samples), max(samples), sorted(samples)[len(samples) // 2]
    spread = {"min": low, "max": high, "stdev": 0, "interval": Interval(low=low, high=high)}
    return Timing(median=median, mean=median, samples=samples, **spread)


@pytest.mark.parametrize("samples", [(2e-6, 3e-6, 4e-6), (2e-6, 5e-6, 2e-5), (2e-6,), (2e-6,) * 9, (2e-6, 0)])
def test_a_sample_is_drawn_at_its_time(samples):
    dots, marks = drawn(charts.samples_chart(timing(*samples)))
    assert len(dots) == len(samples)
    assert dots[0][1] == pytest.approx(marks["2.000 µs"])


def test_of_many_samples_the_outliers_are_drawn():
    svg = charts.samples_chart(timing(*[1e-3] * 2501, 9e-3, *[1e-3] * 2500))
    assert len(drawn(svg)[0]) < 210
    assert "Sample 2502: 9.000 ms" in svg


@pytest.mark.parametrize("gap", [timedelta(0), timedelta(seconds=5), timedelta(hours=7), timedelta(days=900)])
def test_records_are_drawn_in_order_over_any_span(gap):
    steps = tuple(charts.Step(NOON + index * gap, time, MARKUP) for index, time in enumerate((1, 0.1, 0.01)))
    svg = charts.record_chart(steps, NOON, 760, 170)
    dots, _ = drawn(svg)
    assert dots == sorted(dots)
    assert dots[1][1] - dots[0][1] == pytest.approx(dots[2][1] - dots[1][1])
    assert MARKUP not in svg


@pytest.mark.parametrize(
    ("seconds", "text"), [(-5, "0 s"), (59.9, "59 s"), (61, "1 min 1 s"), (3601, "1 h"), (183_600, "2 d 3 h")]
)
def test_a_span_in_words(seconds, text):
    assert time_words.span(seconds) == text


def test_home_has_the_time_left_the_leaders_and_the_records(site):
    cup = Cup(site, deadline=hours(5.51))
    for name, seconds in (("ada", 4e-3), ("bob", 3e-3), ("cy", 6e-3)):
        cup.enter(site.competitor(name), timed(seconds, languages=["triton"]))
    home = words(site.browser().get("/"))
    assert "Time left 5 h 30 min Problems 1 Entrants 3 1 bob 100.00 points 2 ada 75.00 points" in home
    assert "Addition add · The Cup cpu bob Triton 3.000 ms 3" in home
    assert "bob 3.000 ms add on cpu , just now \N{MINUS SIGN}25.0% ada 4.000 ms" in home


def test_compare_warns_and_offers_another_base(site):
    browser, ada, worker = site.browser("ada"), site.competitor(), site.worker()
    ada.submit()
    assert "has not been judged yet" in words(browser.get("/submissions/1/compare"))
    worker.judge(timed(1e-3, 2e-3, names=["a", "b"]))
    assert "no other passed and timed submission" in words(browser.get("/submissions/1/compare"))
    gpu = site.worker("gpu", "H100")
    ada.submit(hardware="H100")
    gpu.judge(timed(1e-3, 2e-3, names=["b", "c"]))
    page = words(browser.get("/submissions/2/compare?base=1"))
    for text in (
        "hardware differs: cpu in the base",
        "a Only the base",
        "c Only the head",
        "sources are the same",
    ):
        assert text in page
    theirs = browser.get(f"/submissions/2/compare?base={site.competitor('eve').submit()}")
    assert (theirs.status_code, 'href="/submissions/2/compare?base=1"' in theirs.text) == (404, True)


def test_the_form_tells_of_a_pause(site):
    site.organizer_api().put("/api/v1/pauses/intake", json={"reason": "New cards."}).raise_for_status()
    assert "paused submissions. The reason: New cards." in words(site.browser("ada").get("/problems/add"))
