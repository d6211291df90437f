"""A worker gets no problem with a feature that it would ignore, and no key that it would refuse."""

import pytest

from hotlap_app import admin
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.features import features_of, known_features
from hotlap_protocol.job import WORKER_API
from hotlap_protocol.problem import Case, Tolerance
from tests.app.support import SOLVE, problem


@pytest.mark.parametrize(
    ("manifest", "reference", "expected"),
    [
        ({"solve": SOLVE, "unit": "op", "held_out": (Case(params={}, operations=2),)}, "", ()),
        ({"tolerance": Tolerance(nan="wrong")}, "", ("tolerance.nan",)),
        ({"tolerances": {"0": Tolerance(nan="ignored")}}, "", ("tolerance.nan", "tolerances")),
        ({"static": ("0",), "languages": ("triton",)}, "", ("languages", "static")),
        ({"interface": "kernelbench"}, "", ("interface=kernelbench",)),
        (
            {},
            "def normalize(output): pass\nif True:\n from a import b as cpu_baseline",
            ("cpu_baseline()", "normalize()"),
        ),
        ({}, "def reference(data):\n    normalize = 1", ()),
        ({"interface": "gpumode"}, "def normalize(x): pass", ()),
        ({}, "def (", ()),
    ],
)
def test_features_of_a_problem(manifest, reference, expected):
    assert features_of(problem(**manifest).manifest, reference.encode()) == expected
    assert set(expected) <= set(known_features())


def test_older_workers_keep_the_problems_that_they_can_judge(site):
    ada, first, second = site.competitor(), site.worker("first", "H100"), site.runner("second")
    timed = (Case(params={"n": 1, "nested": {"a": [1]}}, operations=2),)
    site.publish(solve=SOLVE, unit="op", benchmarks=timed, held_out=timed)
    for worker, has_solve in ((first, False), (second, True)):
        ada.submit(hardware="H100")
        manifest = worker.post(f"{WORKER_API}/claim").json()["problem"]["manifest"]
        assert manifest.keys().isdisjoint({"unit", "held_out", "static", "tolerances", "languages"})
        assert ("solve" in manifest, manifest["tolerance"]) == (has_solve, {"atol": 1e-6, "rtol": 0})
        assert manifest["benchmarks"] == [{"params": timed[0].params, "device": None, "bytes": None}]


def test_a_newer_problem_goes_only_to_a_worker_with_its_features(site):
    ada, older = site.competitor(), [site.worker("first", "H100"), site.runner("second"), site.builder()]
    newest = site.runner("newest", ["cuda"], features=known_features())
    code = Bundle.of({"reference.py": b"def normalize(output): pass"})
    newer = problem(solve=SOLVE, tolerances={"1": Tolerance(nan="ignored")}).model_copy(update={"code": code})
    admin.publish_problem(site.database_url, newer)
    ada.submit(hardware="H100")
    ada.submit({"a.cu": b'extern "C" void solve() {}'}, hardware="H100")
    assert [worker.claim() for worker in older] == [None] * 3
    assert [job.problem.manifest for job in iter(newest.claim, None)] == [newer.manifest] * 2

    admin.revoke_worker(site.database_url, "newest")
    assert "too old for this problem, which needs normalize(), tolerance.nan" in ada.state(1)["waiting"]
