"""What format 1 stored must open, whole, for good. The files beside this test never change."""

import json
from pathlib import Path

import pytest

from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Report

STORED = Path(__file__).parent / "format_1"


def only_the_keys_of(stored, value):
    if isinstance(stored, dict):
        return {key: only_the_keys_of(item, value[key]) for key, item in stored.items()}
    if isinstance(stored, list):
        return [only_the_keys_of(*pair) for pair in zip(stored, value, strict=True)]
    return value


@pytest.mark.parametrize(
    ("name", "model"), [("problem", Problem), ("passed_report", Report), ("wrong_report", Report)]
)
def test_nothing_stored_is_lost(name, model):
    text = (STORED / f"{name}.json").read_text()
    stored = json.loads(text)
    assert only_the_keys_of(stored, model.model_validate_json(text).model_dump(mode="json")) == stored


def test_digests_stay_the_same():
    """A new digest would publish an unchanged problem as a new version, with empty boards."""
    problem = Problem.model_validate_json((STORED / "problem.json").read_text())
    assert problem.digest == "837baeae1051cca5e9e8d7b262a9748f4fef0c150fa200d34f5560910b205843"
    assert problem.code.digest == "87e0371a4979685a8f87bd3512110a4bba520a822d952250c6916a4b7f2e2eec"
