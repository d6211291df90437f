"""Standings are worked out once for each change, and are never out of date."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

from hotlap_app.boards import cache, rankings
from hotlap_app.problems import access
from hotlap_app.workflows.competitions import standings, totals
from tests.app.competing import CUP, Cup, hours
from tests.app.web.test_events import following

PAGE = "/competitions/cup"


def counted(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *values: calls.append(values) or original(*values))
    return calls


def test_a_change_is_worked_out_once_and_for_its_own_board_only(site, monkeypatch):
    site.publish(slug="sub")
    cup, ada, bob = Cup(site, problems=["add", "sub"]), site.competitor("ada"), site.competitor("bob")
    cup.enter(ada, 1.0), cup.enter(bob, 2.0), cup.enter(bob, 1.0, slug="sub")
    assert cup.points() == [("bob", 150), ("ada", 100)]
    scored, placed = counted(monkeypatch, totals, "_scored"), counted(monkeypatch, standings, "_placing")
    cup.enter(bob, 1.25, "better")
    together = threading.Barrier(8)

    def read(reader):
        together.wait()
        return cup.points(reader)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, [site.api() for _ in range(8)])) == [[("bob", 180), ("ada", 100)]] * 8
    assert (len(scored), len(placed)) == (1, 2)

    with site.transaction() as db:
        whole = standings.read(db, None, access.competition(db, None, "cup"), limit=None)
    assert cup.stranger.get(f"{CUP}/standings").json() == whole.model_dump(mode="json")


def test_no_value_is_too_large_to_be_kept():
    section = cache.Section[str](lambda _: 1 << 40)
    assert [section.once("key", 1, lambda value=value: value) for value in ("first", "again")] == [
        "first"
    ] * 2


def test_totals_that_follow_changes_equal_those_worked_out_afresh():
    dice, current = random.Random(1), [rankings.EMPTY] * 3
    found = totals.Totals([totals._EMPTY] * 3, {}, totals.Counter(), ())
    for upload in range(1, 300):
        at, user, score = dice.randrange(3), dice.randrange(1, 7), dice.choice((1.0, 2.0, 4.0, 1e9))
        rows = [(1, score, upload, user, user, score, score, ())] * dice.randrange(2)
        current[at] = current[at].changed(upload, {user}, rows)
        found = totals._updated(found, current)
        sums, last = {}, {}
        for _, scores, uploads, users, *_ in (ranking.columns for ranking in current):
            for time, one, entrant in zip(scores, uploads, users, strict=True):
                sums[entrant] = sums.get(entrant, 0) + round(1e8 * scores[0] / time)
                last[entrant] = max(last.get(entrant, 0), one)
        assert (found.sums, list(found.order)) == (
            sums,
            sorted(sums, key=lambda one: (-sums[one], last[one])),
        )


def test_a_cached_page_follows_the_clock_and_shows_each_viewer_their_own(site):
    site.publish(slug="later", title="Not yet open")
    problems = ["add", {"slug": "later", "opens": hours(1.25)}]
    cup, ada = Cup(site, problems=problems, freeze=hours(1.5)), site.competitor("ada")
    own, stranger, olga = site.browser("bob"), site.browser(), site.organizer_browser()
    cup.enter(ada, 2.0), cup.enter(site.competitor("bob"), 4.0)

    def showing(words):
        return [words in viewer.get(PAGE).text for viewer in (own, olga, stranger)]

    assert showing("Not yet open") == [False, True, False]
    assert showing('class="own"') == [True, False, False]
    cup.travel(1.75)
    cup.enter(ada, 1.0, "better")
    assert showing("Not yet open") == [True] * 3
    assert showing("#1, 1.000 s") == [False, True, False]
    assert showing("#1, 2.000 s") == [True, False, True]


def test_standings_are_followed_from_their_first_entry_and_a_freeze_tells_nothing(site, start_site):
    ada, cup = site.competitor(), Cup(site, freeze=hours(1), access="invitation", invited=["ada"])
    events = f"{start_site().url}{CUP}/standings/events"
    assert cup.stranger.get(events).status_code == 404
    assert cup.stranger.get(f"{PAGE}/standings/part").status_code == 404
    with following(ada, events) as public, following(cup.organizer, events) as organizers:
        assert next(public)[0] == next(organizers)[0] == "ready"
        cup.enter(ada, 2.0)
        assert next(public)[0] == next(organizers)[0] == "changed"
        cup.travel(1.5)
        cup.enter(ada, 1.0, "better")
        assert next(organizers)[0] == "changed"
        cup.organizer.delete(f"{CUP}/invitations/ada").raise_for_status()
        site.publish(statement="Other words.")
        assert list(public) == []
