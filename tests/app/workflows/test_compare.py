import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hotlap_app.workflows.compare.sources import changes
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.report import TIMING_METHODS, Environment
from tests.app.competing import Cup, code
from tests.app.support import failed, refusal, timed


def compare(caller, head, **query):
    return caller.get(f"/api/v1/submissions/{head}/compare", params=query)


def test_each_case_is_marked_and_what_differs_is_named(site):
    ada, worker = site.competitor(), site.worker()
    base = ada.submit(code("old") | {"gone.py": b"a = 1\n", "same.py": b"b = 1\n"})
    worker.judge(timed(1.0, 1.0, 1.0, 1.0, 1.0, names="abcdd"))
    head = ada.submit(code("new") | {"new.py": b"c = 1", "same.py": b"b = 1\n"})
    worker.judge(timed(0.5, 1.25, 1.005, 1.0, 1.0, names="abcde"))

    found = compare(ada, head).raise_for_status().json()
    assert (found["base"]["id"], found["head"]["id"], found["score"]["mark"]) == (base, head, "faster")
    assert [(case["name"], case["percent"], case["mark"]) for case in found["cases"]] == [
        ("a", -50, "faster"),
        ("b", 25, "slower"),
        ("c", pytest.approx(0.5), "within_noise"),
        ("d", 0, "within_noise"),
        ("e", None, "only_head"),
        ("d", None, "only_base"),
    ]
    assert [warning["code"] for warning in found["warnings"]] == ["cases"]
    files = {file["path"]: file for file in found["files"]}
    assert {path: file["change"] for path, file in files.items()} == {
        "gone.py": "removed",
        "new.py": "added",
        "submission.py": "changed",
    }
    assert files["submission.py"]["diff"] == (
        "--- a/submission.py\n+++ b/submission.py\n@@ -1,2 +1,2 @@\n"
        " def custom_kernel(data):\n-    return old(data)\n+    return new(data)\n"
    )

    site.publish(hardware=["cpu", "H100"], tests=[{"params": {"n": 5}}])
    runner, elsewhere = site.runner(), ada.submit(hardware="H100")
    assert refusal(compare(ada, elsewhere, base=base))[:2] == (409, "not_judged")
    runner.judge(failed(environment=Environment(method=TIMING_METHODS["cuda"])))
    found = compare(ada, elsewhere, base=base).json()
    assert [warning["code"] for warning in found["warnings"]] == ["version", "hardware", "method", "verdict"]
    assert (found["score"]["mark"], found["score"]["percent"]) == ("only_base", None)
    assert refusal(compare(ada, elsewhere))[:2] == (409, "nothing_to_compare")


def test_the_default_base_is_the_best_other_that_the_viewer_may_read(site):
    ada, bob, eve = (site.competitor(name) for name in ("ada", "bob", "eve"))
    before = ada.submit()
    site.worker().judge(timed(9.0))
    cup = Cup(site, team_size=2)
    cup.team("Team", ada, bob)
    head = cup.enter(ada, timed(5.0), "head")
    assert compare(ada, head).json()["base"]["id"] == before
    assert refusal(compare(bob, head))[1] == "nothing_to_compare"

    foreign = cup.enter(eve, timed(0.1))
    cup.enter(ada, timed(0.2), mode="benchmark")
    banned = cup.enter(ada, timed(0.3), "cheat")
    cup.decide(f"submissions/{banned}/disqualify").raise_for_status()
    lucky, *_ = (cup.enter(ada, timed(score), "unsteady") for score in (1.0, 4.0, 4.0))
    best = cup.enter(bob, timed(2.0), "steady")
    for viewer in (ada, bob, cup.organizer):
        assert compare(viewer, head).json()["base"]["id"] == best
    assert compare(ada, best).json()["base"]["id"] == lucky
    assert compare(ada, head, base=foreign).status_code == compare(eve, head).status_code == 404


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "é\n", "c"]), max_size=40).map("".join)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(old=TEXTS, new=TEXTS)
def test_git_can_apply_a_diff(tmp_path_factory, old, new):
    file = tmp_path_factory.mktemp("diff") / "a.py"
    file.write_text(old)
    for change in changes(*(Bundle.of({"a.py": text.encode()}) for text in (old, new))):
        subprocess.run(["git", "apply"], input=change.diff.encode(), cwd=file.parent, check=True)
    assert file.read_text() == new


def test_a_binary_or_huge_file_is_listed_with_no_diff():
    base = Bundle.of({"a.cubin": b"\0a", "b.py": b"a\n" * 15_000, "c.py": b"a"})
    head = Bundle.of({"a.cubin": b"\0b", "b.py": b"b\n" * 15_000, "c.py": b"b" * 2_000_000})
    assert [(change.change, change.diff) for change in changes(base, head)] == [("changed", None)] * 3
    (renamed,) = changes(Bundle.of({"v1.py": b"a\nb\n"}), Bundle.of({"v2.py": b"a\nc\n"}))
    assert renamed.diff == "--- a/v1.py\n+++ b/v2.py\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
