"""Reading problem folders, and judging GPU MODE's by their own checkers."""

import shutil

import pytest

from hotlap_evaluator.problems import ProblemError, load_problem, reference_folder, reference_problems
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.support import PROBLEMS

ADD = PROBLEMS / "gpumode" / "add_py"


def test_a_gpumode_folder_is_read_by_its_list_of_files():
    problem = load_problem(ADD)
    assert problem.code.contents.keys() == {"reference.py", "task.py", "utils.py"}
    assert b"verbose_allclose" in problem.code.contents["utils.py"]
    manifest = problem.manifest
    assert (manifest.slug, manifest.score, manifest.limits.benchmark_seconds) == ("add_py", "last", 420)


def test_a_gpumode_submission_runs_unchanged(judge):
    report = judge((ADD / "submission.py").read_text(), load_problem(ADD))
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score == report.cases[-1].timing.median


WRONG = {
    "unwritten buffer": ("data[2]", "(tolerance: atol 0.25, rtol 1e-06). 4,096 of 4,096"),
    "checker that returns text": ("data[0] + data[1] + 0.125", "(tolerance: atol 0, rtol 0). 15 of 15"),
    "empty tensor that broadcasts": (
        "data[0].new_empty(0, 1, 1) if data[3] else data[0] + data[1]",
        "[0, 1, 1]",
    ),
    "checker that raises": ("None", "The checker cannot use the output"),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_answer_to_a_gpumode_problem(name, judge):
    expression, text = WRONG[name]
    report = judge(f"def custom_kernel(data):\n    return {expression}", load_problem(ADD), Mode.TEST)
    assert report.verdict is Verdict.WRONG_ANSWER
    assert text in report.message


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("lang: py", "lang: cu", "only `py` problems"),
        ("lang: py", "lang: py\nmulti_gpu: true", "a job has one GPU"),
        ("lang: py", "lang: py\nranking_by: best", "task.yml: ranking_by: Input should be"),
        ("source: task.py", "source: gone.py", "gone.py: No such file"),
        ("name: reference.py", "name: other.py", "defines `generate_input`"),
        ("name: task.py", "name: ../task.py", "not a path inside the folder"),
    ],
)
def test_a_gpumode_problem_that_cannot_run_is_refused(old, new, text, tmp_path):
    manifest = shutil.copytree(ADD.parent, tmp_path / "set") / "add_py" / "task.yml"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(ProblemError, match=text):
        load_problem(manifest.parent)


@pytest.fixture
def manifest(tmp_path):
    return shutil.copytree(reference_folder() / "vectoradd", tmp_path / "vectoradd") / "problem.yaml"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_as_windows_saves_it(encoding, manifest):
    manifest.write_bytes(
        manifest.read_text().replace("1.0e-6", "1e-6").replace("\n", "\r\n").encode(encoding)
    )
    assert load_problem(manifest.parent) == load_problem("vectoradd")


def test_a_mistake_in_a_manifest_has_its_path(manifest):
    manifest.write_text("title: Sums\ntolerence: {atol: 1}")
    with pytest.raises(ProblemError, match=f"{manifest}:2: tolerence: .* Did you mean tolerance"):
        load_problem(manifest.parent)


def test_an_unknown_name_lists_the_reference_problems():
    assert "vectoradd" in [problem.manifest.slug for problem in reference_problems()]
    with pytest.raises(ProblemError, match=r"reference problems: .*vectoradd"):
        load_problem("vectorad")


def test_a_starter_may_be_a_folder(tmp_path):
    shutil.copytree(PROBLEMS / "ragged", tmp_path / "ragged")
    for name in ("bare/hotlap.toml", "bare/src/k.cu", "bare/__pycache__/k.pyc", "bare/.DS_Store"):
        path = tmp_path / "ragged/starters" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    starters = load_problem(tmp_path / "ragged").starters
    assert list(starters.contents) == ["bare/hotlap.toml", "bare/src/k.cu", "solution.py"]
