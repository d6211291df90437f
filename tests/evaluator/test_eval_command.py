import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hotlap_cli.main import main
from hotlap_evaluator.problems import reference_folder

SOLUTIONS = reference_folder() / "vectoradd" / "solutions"
RIGHT, WRONG = str(SOLUTIONS / "correct/new_tensor.py"), str(SOLUTIONS / "wrong/misses_the_tail.py")


def hotlap_eval(*arguments):
    return CliRunner().invoke(main, ["eval", "--device", "cpu", *arguments])


def test_a_pass_as_json():
    result = hotlap_eval("vectoradd", RIGHT, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["verdict"]) == (0, "passed")
    assert report["score"] > 0
    assert {"message", "languages", "cases", "phases", "environment"} <= report.keys()


def test_a_failure_as_a_table_with_the_log_as_plain_text_on_an_ascii_terminal(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("print('[/red]5 µs[bold]')\n" + (SOLUTIONS / "wrong/misses_the_tail.py").read_text())
    command = [sys.executable, "-m", "hotlap_cli", "eval", "vectoradd", path, "--device", "cpu"]
    result = subprocess.run(
        command, env={**os.environ, "PYTHONIOENCODING": "ascii"}, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "[/red]5 \\xb5s[bold]" in result.stdout
    assert "case n=127: output[64] is nan" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["nothing", RIGHT], "reference problems"),
        (["vectoradd", "missing.py"], "does not exist"),
        (["vectoradd", RIGHT, WRONG], "submission.py"),
        (["vectoradd", RIGHT, "--device", "cuda:99"], "no device 'cuda:99'"),
        (["vectoradd", RIGHT, "--mode", "fast"], "'fast' is not one of"),
    ],
)
def test_a_bad_call(arguments, text):
    result = hotlap_eval(*arguments)
    assert result.exit_code == 2
    assert text in result.stderr
