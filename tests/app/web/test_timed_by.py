"""Every channel says how each case was timed, and gives each reason once."""

from html import escape

from tests.app.channels.test_competitor_commands import ada, home, hotlap  # noqa: F401
from tests.app.popcorn import Popcorn
from tests.app.support import REASONS, live_and_replayed, timed


def words(text):
    return " ".join(text.split())


def test_a_report_in_the_terminal_and_in_popcorn(site, ada):  # noqa: F811
    worker, submission = site.worker(), ada.submit()
    worker.judge(live_and_replayed())
    printed = hotlap(f"status {submission}")
    assert [way in printed for way in ("1 replay n=2", "1 live (1) n=3", "1 live (2) n=4")] == [True] * 3
    assert [printed.count(reason) for reason in REASONS] == [1, 1]
    assert f"Timed live (2): {REASONS[1]} Note: Another note." in printed

    events = Popcorn(site, ada).events("benchmark")
    next(events)
    worker.judge(live_and_replayed())
    (text,) = [words(str(data["reports"])) for name, data in events if name == "result"]
    assert ("live (1)" in text, [text.count(reason) for reason in REASONS]) == (True, [1, 1])


def test_a_report_and_a_comparison_in_pages(site):
    worker, browser, api = site.worker(), site.browser("bob"), site.competitor("bob")
    old, new = api.submit(), api.submit()
    worker.judge(timed(1e-3, 1e-3))
    worker.judge(live_and_replayed())
    for path in (f"/submissions/{new}", f"/submissions/{new}/compare?base={old}"):
        page = browser.get(path).text
        assert [page.count(f">{way}</small>") for way in ("replay", "live (1)", "live (2)")] == [1, 2, 1]
        assert [page.count(escape(reason)) for reason in REASONS] == [1, 1]
        assert REASONS[0] not in page
    page = browser.get(f"/submissions/{new}").text
    assert "2 more were left out, since they waited for a CPU core." in page
    assert "Another note." in page
    assert "Timed live" not in browser.get(f"/submissions/{old}").text


def test_a_comparison_in_the_terminal_and_a_report_from_before_replay(site, ada):  # noqa: F811
    worker = site.worker()
    old, replayed, mixed = ada.submit(), ada.submit(), ada.submit()
    worker.judge(timed(1e-3))
    worker.judge(live_and_replayed(["", "", "", ""]))
    worker.judge(live_and_replayed())
    assert "Timed" not in hotlap(f"status {old}")
    assert "Timed" not in hotlap(f"compare {old} {old}")
    assert "earlier method to replay" in hotlap(f"compare {old} {replayed}")
    printed = hotlap(f"compare {replayed} {mixed}")
    assert "within noise replay n=2 1.000 ms 1.000 ms +0.0% within noise replay to live (1)" in printed
    assert [printed.count(reason) for reason in REASONS] == [1, 1]
