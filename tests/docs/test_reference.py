"""The generated reference, and the commands that the other pages show."""

import re
import shlex

import click

from hotlap_app.core.settings import Settings
from hotlap_cli.main import main
from tools import reference


def test_the_committed_reference_is_current(monkeypatch):
    monkeypatch.setenv("HOTLAP_LEASE_SECONDS", "not read")
    assert reference.PAGE.read_text() == reference.render(), "run `make docs`"


def test_every_setting_is_described():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def unknown_words(line):
    command, words = main, shlex.split(line)
    while isinstance(command, click.Group) and words and words[0].islower():
        name = words.pop(0)
        if not (command := command.get_command(click.Context(command), name)):
            return [name]
    options = {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}
    return [word for word in words if word.startswith("--") and word not in options]


def test_the_manual_shows_only_commands_and_options_that_exist():
    assert unknown_words("problem chek x") == ["chek"]
    assert unknown_words("problem check x --json --jsno") == ["--jsno"]
    pages = [reference.PAGE.parents[1] / "README.md", *reference.PAGE.parent.glob("*.md")]
    shown = re.compile(r"(?:^ *|`|\$\(|\) |; )hotlap ([a-z][^`#>()\n]*)", re.MULTILINE)
    lines = {line.replace('"', "") for page in pages for line in shown.findall(page.read_text())}
    assert len(lines) > 50
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}
