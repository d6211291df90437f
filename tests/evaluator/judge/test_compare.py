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


@pytest.mark.parametrize(
    ("nan", "wrong"),
    [("equal", [False, True, True]), ("wrong", [True, True, True]), ("ignored", [False, False, True])],
)
def test_how_nan_compares(nan, wrong):
    pairs = (map(torch.tensor, pair) for pair in ((NAN, NAN), (1.0, NAN), (NAN, 1.0)))
    assert [compare.first_mismatch(*pair, Tolerance(nan=nan), "x") is not None for pair in pairs] == wrong


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_unsigned_integers_keep_their_top_bit(bits):
    top, dtype = 2**bits - 1, getattr(torch, f"uint{bits}")
    actual, expected = (torch.tensor([[0, last], [0, 0]], dtype=dtype).T for last in (top, top - 1))
    mismatch = compare.first_mismatch(actual, expected, LOOSE, "x")
    assert (mismatch.index, mismatch.actual, mismatch.expected) == ((1, 0), str(top), str(top - 1))


@pytest.mark.parametrize(
    ("wrong", "text"),
    [(True, "is wrong, first in bit 1,000."), (False, "expected an integer of 100,001 bits")],
)
def test_a_huge_integer_is_not_printed(wrong, text):
    with pytest.raises(VerdictError, match=text):
        compare.require_equal(2**100_000 + 2**1000 if wrong else None, 2**100_000, LOOSE)
