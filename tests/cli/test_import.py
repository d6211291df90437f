"""`hotlap problem import`."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from hotlap_cli.main import main
from hotlap_evaluator.problems import load_problem, reference_folder
from hotlap_protocol.competition import CompetitionError, read_competition
from tests.evaluator.support import PROBLEMS, with_manifest

SET = """
name: Spring Cup
deadline: ""
description: ""
problems:
  - directory: gpumode/add_py
    name: Add v2
    deadline: "2026-03-15 7:30"
    gpus: [B200_Nebius, B200, MI300, H100]
  - {directory: gpumode/gone, name: gone, deadline: "2026-03-15", gpus: [H100]}
  - {directory: gpumode/add_py, name: on-amd, deadline: 2026-04-01, gpus: [MI300x8]}
  - {name: no directory}
  - {directory: gpumode/add_py, name: add-v2}
  - {directory: gpumode/add_py, name: 2048, deadline: soon}
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    for name in ("gpumode", "kernelbench"):
        shutil.copytree(PROBLEMS / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(main, ["problem", "import", *arguments], catch_exceptions=False)


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def test_a_gpumode_folder_becomes_one_that_stands_alone(here):
    for name in ("correct/a.py", "wrong/b/submission.py", "wrong/__pycache__/b.pyc", "other/c.py"):
        append(here / "gpumode/add_py/solutions" / name, "x = 1\n")
    original = load_problem(here / "gpumode/add_py")
    assert run("gpumode/add_py/task.yml").exit_code == 0
    shutil.rmtree(here / "gpumode")
    assert load_problem(here / "imported/add_py") == original
    assert list(original.solutions.contents) == ["correct/a.py", "wrong/b/submission.py"]


def test_a_competition_keeps_names_deadlines_and_gpus_despite_bad_problems(here):
    append(here / "cup.yaml", SET)
    append(here / "gpumode/add_py/task.yml", "gpus: [L4]\n")
    result = run("cup.yaml", "--to", "out", "--deadline", "2030-01-02 18:00", "--json")
    outcomes = json.loads(result.stdout)
    assert result.exit_code == 1
    reasons = [outcome["reason"] for outcome in outcomes if outcome["path"] is None]
    for reason, text in zip(
        reasons, ("No such file", "directory: Field required", "add-v2 too"), strict=True
    ):
        assert text in reason
    assert outcomes[0]["notes"] == ["No board for MI300: a job has one NVIDIA GPU."]
    competition = read_competition((here / "out/cup.competition.yaml").read_bytes(), "cup")
    first, second, third = competition.problems
    assert (competition.slug, competition.title) == ("cup", "Spring Cup")
    assert (first.slug, first.hardware) == ("add-v2", ("B200", "H100"))
    assert first.deadline == datetime(2026, 3, 15, 7, 30, tzinfo=UTC)
    assert (second.hardware, second.deadline) == ((), datetime(2026, 4, 1, tzinfo=UTC))
    assert (third.slug, third.hardware) == ("2048", ("L4",))
    assert (third.deadline, competition.deadline) == (None, datetime(2030, 1, 2, 18, tzinfo=UTC))
    assert [load_problem(here / "out" / each.slug).manifest.slug for each in (first, third)] == [
        "add-v2",
        "2048",
    ]


def test_a_missing_deadline_is_left_to_write_and_the_problems_are_marked(here):
    append(here / "cup.yaml", "problems: [{directory: gpumode/add_py, name: add}]")
    assert [run("cup.yaml", *bad).exit_code for bad in (("--deadline", "soon"), ("--prefix", "A b"))] == [
        2,
        2,
    ]
    assert "No deadline is given for cup-add." in run("cup.yaml", "--prefix", "cup-").stdout
    text = (here / "imported/cup.competition.yaml").read_bytes()
    with pytest.raises(CompetitionError, match="deadline: give one"):
        read_competition(text, "cup")
    competition = read_competition(text.replace(b"deadline: null", b"deadline: 2030-01-01 12:00Z"), "cup")
    manifest = load_problem(here / "imported/cup-add").manifest
    assert (competition.problems[0].slug, competition.imported_from) == (
        manifest.slug,
        manifest.imported_from,
    )
    assert manifest.imported_from == "cup"


def test_a_folder_is_searched_for_both_kinds(here):
    result = run(".", "--hardware", "H100,cpu")
    assert (result.exit_code, "Imported 2 of 2 problems." in result.stdout) == (0, True)
    original = load_problem(here / "kernelbench/level2/7_Embed_Norm_Drop.py")
    assert load_problem(here / "imported" / original.manifest.slug) == with_manifest(
        original, hardware=("H100", "cpu")
    )
    assert (here / "imported/gpumode-add_py/utils.py").is_file()


@pytest.mark.parametrize(
    ("file", "added", "reason"),
    [
        ("add_py/task.yml", "multi_gpu: true\n", "it needs several GPUs"),
        ("add_py/reference.py", "def f():\n    from no_such.ops import x\n", "the library no_such,"),
        ("utils.py", "import no_such\n", "add --library no_such"),
        ("add_py/reference.py", "m = Auto.from_pretrained('x')\n", "a sandbox has no network"),
        ("add_py/task.py", "def f(:\n", "task.py is not valid Python"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(file, added, reason, here):
    append(here / "gpumode" / file, added)
    result = run("gpumode/add_py")
    assert (result.exit_code, reason in result.stdout) == (1, True), result.stdout
    assert not (here / "imported").exists()


def test_a_library_that_is_optional_or_on_the_workers_is_no_obstacle(here):
    append(
        here / "gpumode/add_py/reference.py",
        "import theirs\ntry:\n    import a\nexcept Exception:\n    pass\n",
    )
    append(here / "gpumode/utils.py", "def unused():\n    import b\n")
    assert run("gpumode/add_py", "--library", "theirs").exit_code == 0


def test_an_import_can_be_repeated_and_overwrites_nothing(here):
    assert [run("gpumode/add_py").exit_code for _ in range(2)] == [0, 0]
    append(here / "imported/add_py/statement.md", "Mine.")
    result = run("gpumode/add_py")
    assert (result.exit_code, "exists, with other content" in result.stdout) == (1, True)
    assert (here / "imported/add_py/statement.md").read_text().endswith("Mine.")


def test_other_sources_are_named(here):
    (here / "empty").mkdir()
    append(here / "notes.txt", "x")
    append(here / "other.yaml", "a: 1")
    result = run(
        "empty", "notes.txt", "other.yaml", "gpumode/utils.py", str(reference_folder() / "vectoradd")
    )
    texts = (
        "holds no task.yml",
        "is not a GPU MODE",
        "has no `problems`",
        "not define Model",
        "format already",
    )
    for line, text in zip(result.stdout.splitlines(), texts, strict=False):
        assert line.startswith("refused")
        assert text in line
    assert result.exit_code == 1


@pytest.mark.parametrize("arguments", [[], ["nowhere"], ["gpumode", "--hardware", "a/b"]])
def test_a_bad_call(arguments):
    assert run(*arguments).exit_code == 2


def test_it_needs_only_the_bare_install():
    command = [sys.executable, "-X", "importtime", "-m", "hotlap_cli", "problem", "import", "kernelbench"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    for heavy in ("torch", "numpy", "psutil", "pynvml"):
        assert heavy not in result.stderr


def test_problems_that_are_the_same_are_counted_as_one_folder(here):
    shutil.copytree(here / "kernelbench", here / "again")
    result = run("kernelbench", "again")
    assert "Imported 2 of 2 problems.\nSome are the same as others, so they take 1 folder." in result.stdout
