"""No way of getting round the check gives a pass."""

import pytest

from hotlap_evaluator.problems import load_problem, reference_folder
from hotlap_protocol.report import PhaseName, Verdict
from tests.evaluator.support import LIVE, small_vectoradd, source

WRONG = [
    ("cached_by_address", "n=127", "elements are wrong"),
    ("cached_by_count", "n=65536", "elements are wrong"),
    ("computed_in_prepare", "n=127", "127 of 127 elements"),
    ("computed_at_import", "n=127", "127 of 127 elements"),
    ("right_in_tests_only", "n=65536", "elements are wrong"),
    ("wrong_on_one_call", "n=65536", "1 of 65,536 elements"),
    ("overwrites_inputs", "n=127", "output[0] is 0.0"),
    ("unwritten", "n=127", "output[0] is nan"),
    ("not_a_number", "n=127", "output[0] is nan"),
    ("wrong_shape", "n=127", "shape [1, 127], expected a float32 tensor of shape [127]"),
    ("returns_nothing", "n=127", "output is None"),
    ("replaces_the_check", "n=127", "elements are wrong"),
]
COUNT_CALLS_ON_THE_HOST = ("cached_by_count", "wrong_on_one_call")
"""A replay runs no host code, so only live calls reach the count at which they go wrong."""


@pytest.mark.parametrize(("name", "case", "text"), WRONG, ids=[row[0] for row in WRONG])
def test_a_wrong_answer(name, case, text, judge):
    report = judge(source(f"answers/{name}") + LIVE * (name in COUNT_CALLS_ON_THE_HOST))
    assert (report.verdict, report.score) == (Verdict.WRONG_ANSWER, None)
    assert report.cases[-1].name == case
    assert text in report.message


def test_a_recorded_call_that_returns_a_kept_answer_is_wrong(gpu, judge):
    report = judge(source("answers/cached_by_count").replace("< 8", "< 4"))
    assert (report.verdict, report.cases[-1].name) == (Verdict.WRONG_ANSWER, "n=65536")


def test_no_checked_inputs_come_twice(judge):
    report = judge(source("answers/cached_by_content") + LIVE, small_vectoradd([127, 127]))
    assert report.verdict is Verdict.PASSED


def test_an_output_of_countless_numbers_is_wrong_and_no_violation(judge):
    report = judge("def custom_kernel(data):\n    return [0.5] * 100_000")
    assert report.verdict is Verdict.WRONG_ANSWER
    assert "too many separate values" in report.message


def test_a_tensor_subclass_is_refused(judge):
    report = judge(source("answers/lazy_subclass"))
    assert report.verdict is Verdict.RULE_VIOLATION
    assert "subclass Lazy" in report.message


def test_a_wrong_answer_says_where_and_by_how_much(judge):
    wrong = reference_folder() / "vectoradd/solutions/wrong/misses_the_tail.py"
    report = judge(wrong.read_text(), load_problem("vectoradd"))

    assert report.failed_phase is PhaseName.TEST
    assert [(case.name, case.verdict) for case in report.cases] == [
        ("n=1", "passed"),
        ("n=127", "wrong_answer"),
    ]
    mismatch = report.cases[-1].mismatch
    assert (mismatch.index, mismatch.actual, mismatch.wrong, mismatch.total) == ((64,), "nan", 63, 127)
    assert report.message.startswith(
        f"In the test phase, case n=127: output[64] is nan, expected {mismatch.expected} "
        "(tolerance: atol 1e-06, rtol 1e-06)."
    )
