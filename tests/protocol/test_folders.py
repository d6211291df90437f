"""A problem's folder, from an upload or from disk, and back."""

import io
import shutil
import zipfile

import pytest

from hotlap_evaluator.problems import load_problem, reference_problems
from hotlap_protocol.folders import (
    ProblemError,
    problem_files,
    problem_from_uploads,
    read_folder,
    read_problem,
)
from tests.evaluator.support import PROBLEMS

REFERENCE = b"def generate_input(n, seed, device): ...\ndef reference(data): ...\n"
FILES = {"problem.yaml": b"benchmarks: [{params: {n: 1}}]", "reference.py": REFERENCE}


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def test_a_problem_reads_back_equal():
    for problem in (*reference_problems(), load_problem(PROBLEMS / "gpumode/add_py")):
        assert read_problem(problem_files(problem).contents, "other") == problem


def test_each_file_goes_to_its_part():
    table = zipped({"table.npy": b"\0\1"})
    files = {
        **FILES,
        "helpers/limbs.py": "x = 'é'\r\n".encode("utf-16"),
        "data/table.npz": table,
        "notes.pdf": b"\0",
        ".env": b"",
        "starters/a.py": b"",
        "solutions/correct/b/submission.py": b"",
        "solutions/wrong/c.py": b"",
    }
    problem = problem_from_uploads(under("p", files).items())
    assert problem.code.contents == {
        "data/table.npz": table,
        "helpers/limbs.py": "x = 'é'\n".encode(),
        "reference.py": REFERENCE,
    }
    assert list(problem.starters.contents) == ["a.py"]
    assert list(problem.solutions.contents) == ["correct/b/submission.py", "wrong/c.py"]


@pytest.mark.parametrize(
    "uploads",
    [
        under("Row Sum", FILES),
        {"Row Sum.zip": zipped(FILES)},
        {"x.zip": zipped({**under("all/Row Sum", FILES), "__MACOSX/._a": b"\0", "all/README": b""})},
    ],
)
def test_an_upload_is_named_after_its_folder(uploads):
    assert problem_from_uploads(uploads.items()) == read_problem(FILES, "Row Sum")


@pytest.mark.parametrize(
    ("uploads", "text"),
    [
        ({}, "no problem.yaml"),
        ({"p/task.yml": b""}, "hotlap problem import"),
        ({"p/problem.yaml": b"title: x"}, "has no reference.py"),
        ({**under("a", FILES), **under("b", FILES)}, "several problems"),
        ({**FILES, "problem.yml": b""}, "both problem.yaml and problem.yml"),
        ({"p.zip": zipped({**FILES, "../x.py": b""})}, "leads outside"),
        ({"p.zip": zipped(FILES)[:40]}, "damaged"),
        (under("p", {**FILES, "statement.md": b"\x89PNG\0\0\1"}), "'statement.md' is a binary file"),
        ({**FILES, "data/big": bytes(5 << 20)}, "too large"),
    ],
)
def test_an_upload_that_is_no_problem_is_refused(uploads, text):
    with pytest.raises(ProblemError, match=text):
        problem_from_uploads(uploads.items())


def test_a_folder_on_disk_may_hold_links_and_an_environment(tmp_path):
    folder = shutil.copytree(PROBLEMS / "ragged", tmp_path / "ragged")
    (folder / "problem.yaml").rename(folder / "problem.yml")
    (folder / "env").mkdir()
    for path in (folder / "env/pyvenv.cfg", folder / "env/site.py", tmp_path / "shared.py"):
        path.touch()
    (folder / "shared.py").symlink_to(tmp_path / "shared.py")
    (folder / "loop").symlink_to(folder)
    assert list(read_folder(folder).code.contents) == ["reference.py", "shared.py"]
    assert load_problem(folder) == read_folder(folder)
