"""The competitor's commands as child processes, with a real worker behind the site."""

import json

from tests.stack.harness import WRONG, hotlap


def test_from_a_login_to_a_verdict(up, tmp_path):
    def run(*arguments, exits=0):
        result = hotlap(*arguments, XDG_CONFIG_HOME=tmp_path, NO_PROXY="*")
        assert result.returncode == exits, result.stderr
        return result.stdout

    run("login", up.url, "--token", up.admin("token", "at-a-shell"))
    run("init", "vectoradd", tmp_path / "kernel", "--lang", "pytorch")
    assert "passed: Every case passed." in run("submit", tmp_path / "kernel", "--mode", "test")
    state = json.loads(run("submit", WRONG, "--problem", "vectoradd", "--json", exits=1))
    assert (state["hardware"], state["report"]["verdict"]) == ("cpu", "wrong_answer")
