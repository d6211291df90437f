import pytest
import torch

from hotlap_evaluator.judge import compare
from hotlap_evaluator.judge.verdicts import VerdictError
from hotlap_protocol.problem import Tolerance

NAN, INF = float("nan"), float("inf")
LOOSE = Tolerance(atol=0.1, rtol=0.01)


@pytest.mark.parametrize(
    ("actual", "expected", "passes"),
    [
        (101.09, 100.0, True),
        (101.11, 100.0, False),
        (NAN, NAN, True),
        (NAN, 0.0, False),
        (0.0, NAN, False),
        (INF, INF, True),
        (-INF, INF, False),
        (1e38, INF, False),
    ],
)
def test_one_element(actual, expected, passes):
    assert (
        compare.first_mismatch(torch.tensor(actual), torch.tensor(expected), LOOSE, "x") is None
    ) is passes


def test_integers_are_exact_beyond_a_floats_precision():
    mismatch = compare.first_mismatch(torch.tensor([2**62]), torch.tensor([2**62 + 1]), LOOSE, "x")
    assert (mismatch.actual, mismatch.expected, mismatch.atol) == (str(2**62), str(2**62 + 1), 0)


def test_the_first_bad_index_across_chunks(monkeypatch):
    monkeypatch.setattr(compare, "_CHUNK", 4)
    expected = torch.zeros(3, 5, dtype=torch.bfloat16)
    actual = expected.clone()
    actual[1, 2] = actual[2, 4] = 1
    mismatch = compare.first_mismatch(actual, expected, LOOSE, "x")
    assert (mismatch.index, mismatch.wrong, mismatch.total) == ((1, 2), 2, 15)


@pytest.mark.parametrize(
    ("actual", "text"),
    [
        (torch.ones(2), "output is a float32 tensor of shape [2], expected a tuple of 2."),
        ((torch.ones(2).half(), {"k": 1.0}), "output[0] is a float16 tensor"),
        ((torch.ones(2), {"j": 1.0}), "output[1] is a dict with the keys ['j']"),
        ((torch.ones(2), {"k": 1.5}), "output[1]['k'] is 1.5, expected 1.0"),
    ],
)
def test_a_structure_that_differs_is_named(actual, text):
    with pytest.raises(VerdictError) as raised:
        compare.require_equal(actual, (torch.ones(2), {"k": 1.0}), LOOSE)
    assert text in raised.value.conclusion.message
