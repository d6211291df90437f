"""`hotlap problem new`."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from hotlap_cli.main import main
from hotlap_evaluator.inspection import inspect
from hotlap_evaluator.problems import load_problem

FUNCTIONS = '''\
"""Mine."""
from __future__ import annotations
import torch

def _scaled(x, by):
    return x * by

def attend(q, k: torch.Tensor, scale: float, dim=-1):
    """Weights of $q k^T$."""
    return _scaled(q @ k.T, scale).softmax(dim), q + k
'''


@pytest.fixture
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(FUNCTIONS, "utf-16")
    return lambda *arguments: CliRunner().invoke(main, ["problem", "new", *arguments])


@pytest.mark.parametrize("options", [(), pytest.param(("--from", "mine.py"), marks=pytest.mark.extras)])
def test_a_new_problem_passes_its_check(new, evaluator, options):
    assert "hotlap problem check 'set/Row sums'" in new("set/Row sums", *options).output
    problem = load_problem("set/Row sums")
    assert (problem.manifest.slug, problem.manifest.title) == ("row-sums", "Row sums")
    assert {path.partition("/")[0] for path in problem.solutions.contents} == {"correct", "wrong"}
    inspection = inspect(evaluator, problem)
    assert (inspection.findings, inspection.fault) == ((), None)


def test_a_function_gives_the_inputs_and_the_statement(new):
    assert new("p", "--from", "mine.py:attend").exit_code == 0
    problem = load_problem("p")
    assert problem.statement.startswith("Weights of $q k^T$.\n\n`data` is `(q, k, scale)`.")
    assert b"device=device),  # k\n        0.5,  # scale\n" in problem.code.contents["reference.py"]


def test_the_function_is_public_only_when_asked(new):
    for name, options in {"secret": (), "open": ("--starter",)}.items():
        assert new(name, "--from", "mine.py", *options).exit_code == 0
        problem = load_problem(name)
        public = b"".join([*problem.starters.contents.values(), *problem.public_code.contents.values()])
        assert (b"custom_kernel" in public, b"softmax" in public) == (True, name == "open")


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["p", "--starter"], "Give both"),
        (["."], "exists already"),
        (["mine.py"], "exists already"),
        (["mine.py/p"], "Not a directory"),
        (["\u884c\u5217"], "cannot name a problem"),
        (["p", "--from", "gone.py"], "gone.py: No such file"),
        (["p", "--from", "mine.py:atend"], "It has: _scaled, attend."),
    ],
)
def test_a_bad_call_writes_nothing(new, tmp_path, arguments, text):
    result = new(*arguments)
    assert (result.exit_code, text in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_it_needs_no_torch(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "hotlap_cli", "problem", "new", str(tmp_path)]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert (tmp_path / "problem.yaml").exists()
    assert "torch" not in imports
    assert "hotlap_evaluator" not in imports
