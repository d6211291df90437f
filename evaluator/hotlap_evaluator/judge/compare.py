"""Compares an output with the expected one, and says where it first differs."""

from typing import Any

import numpy as np
import torch

from hotlap_evaluator.judge.verdicts import VerdictError
from hotlap_protocol.problem import Tolerance
from hotlap_protocol.report import Mismatch, Verdict

_CHUNK = 1 << 24  # elements compared at once, which bounds the temporaries


def wrong_answer(message: str, mismatch: Mismatch | None = None) -> VerdictError:
    return VerdictError(Verdict.WRONG_ANSWER, message, mismatch=mismatch)


def mismatch_error(mismatch: Mismatch) -> VerdictError:
    message = (
        f"{mismatch.output}{list(mismatch.index) or ''} is {mismatch.actual}, expected {mismatch.expected} "
        f"(tolerance: atol {mismatch.atol:g}, rtol {mismatch.rtol:g}). "
        f"{mismatch.wrong:,} of {mismatch.total:,} elements are wrong."
    )
    return wrong_answer(message, mismatch)


def require_equal(actual: Any, expected: Any, tolerance: Tolerance, name: str = "output") -> None:
    """Raise a wrong answer unless structure, shapes and types are the same, and the values close."""
    if isinstance(expected, tuple | list):
        if not isinstance(actual, tuple | list) or len(actual) != len(expected):
            raise wrong_answer(f"{name} is {_kind(actual)}, expected {_kind(expected)}.")
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            require_equal(pair[0], pair[1], tolerance, f"{name}[{index}]")
    elif isinstance(expected, dict):
        if not isinstance(actual, dict) or actual.keys() != expected.keys():
            raise wrong_answer(f"{name} is {_kind(actual)}, expected {_kind(expected)}.")
        for key in expected:
            require_equal(actual[key], expected[key], tolerance, f"{name}[{key!r}]")
    elif isinstance(expected, torch.Tensor | np.ndarray):
        _require_equal_tensors(actual, torch.as_tensor(expected), tolerance, name)
    elif isinstance(expected, float | np.floating) and isinstance(actual, float):
        as_tensor = (torch.tensor(float(value), dtype=torch.float64) for value in (actual, expected))
        _require_equal_tensors(next(as_tensor), next(as_tensor), tolerance, name)
    elif isinstance(actual, torch.Tensor) or actual != expected:
        shown = _kind(actual) if isinstance(actual, torch.Tensor) else repr(actual)
        raise wrong_answer(f"{name} is {shown}, expected {expected!r}.")


def first_mismatch(
    actual: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, name: str
) -> Mismatch | None:
    """Integers must be equal. NaN and infinities must be in the same places."""
    flat_actual, flat_expected = actual.detach().reshape(-1), expected.detach().reshape(-1)
    exact = not (expected.is_floating_point() or expected.is_complex())
    wrong, first = 0, 0
    for start in range(0, flat_expected.numel(), _CHUNK):
        got, wanted = (_widen(flat[start : start + _CHUNK]) for flat in (flat_actual, flat_expected))
        got = got.to(wanted.device)
        if got.dtype == wanted.dtype and torch.equal(got, wanted):
            continue
        if exact:
            bad = got != wanted
        else:
            bad = ~torch.isclose(got.to(wanted.dtype), wanted, tolerance.rtol, tolerance.atol, equal_nan=True)
        if count := int(bad.count_nonzero()):
            first = first if wrong else start + int(bad.to(torch.uint8).argmax())
            wrong += count
    if not wrong:
        return None
    return Mismatch(
        output=name,
        index=tuple(map(int, np.unravel_index(first, expected.shape))),
        expected=_show(flat_expected[first]),
        actual=_show(flat_actual[first]),
        atol=0 if exact else tolerance.atol,
        rtol=0 if exact else tolerance.rtol,
        wrong=wrong,
        total=expected.numel(),
    )


def _require_equal_tensors(actual: Any, expected: torch.Tensor, tolerance: Tolerance, name: str) -> None:
    if not isinstance(actual, torch.Tensor) or (actual.shape, actual.dtype) != (
        expected.shape,
        expected.dtype,
    ):
        raise wrong_answer(f"{name} is {_kind(actual)}, expected {_kind(expected)}.")
    if mismatch := first_mismatch(actual, expected, tolerance, name):
        raise mismatch_error(mismatch)


def _widen(tensor: torch.Tensor) -> torch.Tensor:
    """Narrow floats would round the tolerance itself; packed ones have no arithmetic at all."""
    if str(tensor.dtype).endswith("_x2"):
        return tensor.view(torch.uint8).float()
    return tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor


def _show(element: torch.Tensor) -> str:
    return str(_widen(element).cpu().numpy())


def _kind(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"a {str(value.dtype).removeprefix('torch.')} tensor of shape {list(value.shape)}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {list(value)}"
    return "None" if value is None else f"a {type(value).__name__}"
