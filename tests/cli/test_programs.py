import subprocess
import sys

import pytest

from hotlap_cli.system import programs
from tests.stack.harness import environment

FIND_BUBBLEWRAP = [
    sys.executable,
    "-c",
    "from hotlap_cli.system import programs; print(programs.bubblewrap())",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("HOTLAP_BWRAP", raising=False)
    monkeypatch.setenv("HOTLAP_PROGRAMS_DIR", str(tmp_path / "programs"))
    return tmp_path / "programs"


def test_one_install_serves_all_even_after_an_interrupted_one(folder, tmp_path, monkeypatch):
    (folder / ".bubblewrap.partial" / "prefix" / "bin").mkdir(parents=True)
    (folder / ".bubblewrap.partial" / "prefix" / "bin" / "bwrap").write_text("half a program")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen(FIND_BUBBLEWRAP, env=environment(), **pipes) for _ in range(3)]
    outputs, messages = zip(*(racer.communicate() for racer in racers), strict=True)

    bwrap = folder / "bubblewrap" / "bin" / "bwrap"
    assert set(outputs) == {f"{bwrap}\n"}, messages
    assert "".join(messages).count("Installing bubblewrap") == 1
    assert subprocess.check_output([bwrap, "--version"], text=True).startswith("bubblewrap")
    assert {path.name for path in folder.iterdir()} == {"bubblewrap", ".bubblewrap.lock"}
    assert not any(
        path.stat().st_mode & 0o022 for path in (folder / "bubblewrap").rglob("*") if path.exists()
    )

    monkeypatch.setenv("HOTLAP_CONDA_CHANNEL", (tmp_path / "gone").as_uri())
    assert programs.bubblewrap() == bwrap


def test_a_failed_install_says_what_to_do_and_leaves_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOTLAP_CONDA_CHANNEL", (tmp_path / "gone").as_uri())
    with pytest.raises(programs.ProgramError, match=r"(?s)Cannot install bubblewrap: .*gone.*HOTLAP_BWRAP"):
        programs.bubblewrap()
    assert [path.name for path in folder.iterdir()] == [".bubblewrap.lock"]


def test_a_folder_that_cannot_be_written_is_named(folder):
    folder.touch()
    with pytest.raises(programs.ProgramError, match="HOTLAP_PROGRAMS_DIR"):
        programs.bubblewrap()


def test_a_named_program_is_used_as_it_is(folder, monkeypatch):
    monkeypatch.setenv("HOTLAP_BWRAP", sys.executable)
    assert str(programs.bubblewrap()) == sys.executable
    monkeypatch.setenv("HOTLAP_BWRAP", __file__)
    with pytest.raises(programs.ProgramError, match="not a program that can be run"):
        programs.bubblewrap()
    assert not folder.exists()
