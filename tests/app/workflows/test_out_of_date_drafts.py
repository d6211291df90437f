"""A draft that was begun before another version became current."""

import re

import pytest

from hotlap_app.workflows.publishing.merging import merged
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Case, Tolerance
from tests.app.publishing import Organizer, checker, inspect
from tests.app.support import passed, problem, refusal

TIGHT = Tolerance(atol=1e-9)


@pytest.fixture
def olga(site):
    """A rejudge that tightens the tolerance is ready to apply."""
    olga = Organizer(site)
    olga.worker = checker(site)
    site.competitor().submit()
    olga.worker.judge(passed())
    draft = olga.upload(tolerance=TIGHT)
    inspect(olga.worker)
    olga.do(f"{draft}/publish")
    olga.worker.judge(passed())
    return olga


def current(olga):
    shown = olga.get("/problems/add")
    return shown["statement"], shown["manifest"]["tolerance"]["atol"]


def test_its_edit_is_carried_over_to_the_new_version(site, olga):
    first = olga.do("/problems/add/edits", files={"statement.md": "Almost mended."})["id"]
    olga.do("/rejudges/1/apply")
    draft = olga.do(f"/drafts/{first}/edits", files={"statement.md": "Mended."})
    inspect(olga.worker)
    path = f"/drafts/{draft['id']}"
    status, code, message = refusal(olga.ask(f"{path}/publish?confirm=true"))
    assert (status, code, "begun from version 1" in message) == (409, "draft_out_of_date", True)
    carried = olga.do(f"{path}/carry-over")
    assert (carried["effect"], carried["obstacle"]) == ("keeps_boards", None)
    olga.do(f"/drafts/{carried['id']}/publish")
    assert (current(olga), site.board()["total"]) == (("Mended.", 1e-9), 1)


def test_an_editor_that_was_opened_before_is_out_of_date_too(site, olga):
    oscar, editor = site.organizer_browser(), "/organize/problems/add/edit"
    action = re.search(r'class="editor" method="post" action="([^"]+)"', oscar.get(editor).text)[1]
    olga.do("/rejudges/1/apply")
    saved = oscar.form(editor, action.replace("&amp;", "&"), path="statement.md", text="Mended.")
    page = saved.headers["Location"]
    assert "Out of date" in oscar.get(page).text
    page = oscar.form(page, f"{page}/carry-over").headers["Location"]
    assert oscar.form(page, f"{page}/publish").status_code == 303
    assert current(olga) == ("Mended.", 1e-9)


def test_where_both_changed_the_new_version_stands_once_that_is_confirmed(olga):
    draft = olga.upload(statement="Mended.", tolerance=Tolerance(atol=1e-3))
    olga.do("/rejudges/1/apply")
    assert "changed problem.yaml: tolerance.atol." in refusal(olga.ask(f"{draft}/carry-over"))[2]
    carried = olga.api.post(f"/api/v1{draft}/carry-over?confirm=true").json()
    olga.do(f"/drafts/{carried['id']}/publish")
    assert current(olga) == ("Mended.", 1e-9)


@pytest.mark.parametrize("end", ["apply", "cancel"])
def test_an_edit_of_the_rejudges_own_version_stays_whole(olga, end):
    draft = olga.do("/problems/add/edits?version=2", files={"statement.md": "Mended."})
    olga.do(f"/rejudges/1/{end}")
    assert (draft["obstacle"], olga.get(f"/drafts/{draft['id']}")["obstacle"]) == (None, None)


def test_an_old_folder_that_is_uploaded_later_is_asked_about(olga):
    olga.do("/rejudges/1/apply")
    draft = olga.upload(statement="Mended.")
    inspect(olga.worker)
    assert "judges as version 1 did" in refusal(olga.ask(f"{draft}/publish"))[2]


def test_files_lines_and_cases_are_merged():
    def side(sizes, **files):
        cases = tuple(Case(params={"n": size}) for size in sizes)
        return problem(tests=cases).model_copy(update={"starters": Bundle.of(files)})

    base = side([1, 2], a=b"1\n2\n3\n", gone=b"", both=b"x\n", data=b"\0")
    edited = side([0, 1, 2], a=b"one\n2\n3\n", new=b"", both=b"y\n", data=b"\0\1")
    newer = side([1, 2, 3], a=b"1\n2\nthree\n", gone=b"", both=b"z\n", data=b"\0\2")
    assert merged(base, edited, newer) == (
        side([0, 1, 2, 3], a=b"one\n2\nthree\n", new=b"", both=b"z\n", data=b"\0\2"),
        ["starters/both", "starters/data"],
    )
