import subprocess
import sys

import pytest
from click.testing import CliRunner

from hotlap_cli.main import main


def test_help_lists_every_command_without_importing_one():
    command = [sys.executable, "-X", "importtime", "-m", "hotlap_cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    for name in ("admin", "eval", "problem", "up", "worker"):
        assert f"\n  {name} " in result.stdout
    for heavy in ("torch", "celery", "sqlalchemy", "rattler", "hotlap_app", "hotlap_evaluator"):
        assert heavy not in result.stderr


@pytest.mark.parametrize(
    ("command", "absent", "extra"),
    [
        ("eval", "torch", "evaluator"),
        ("worker", "celery", "worker"),
        ("admin", "fastapi", "server"),
        ("up", "torch", "all"),
    ],
)
def test_a_missing_extra_is_named(command, absent, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, absent, None)
    result = CliRunner().invoke(main, [command])
    assert result.exit_code == 2
    assert f"(missing: {absent})" in result.stderr
    assert f"pip install '.[{extra}]'" in result.stderr
