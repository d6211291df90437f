"""What a problem's own code does is never held against the competitor."""

import pytest

from hotlap_evaluator.problems import load_problem
from hotlap_protocol.report import Mode, PhaseName, Verdict
from tests.evaluator.support import PROBLEMS, small_vectoradd, source, with_reference

VECTORADD = small_vectoradd().code.contents["reference.py"].decode()
SLOW = VECTORADD + "\nimport time\ndef reference(data):\n    time.sleep(0.6)\n    return data[0] + data[1]\n"
BROKEN = {
    "raises": (
        "def generate_input(n, seed, device):\n    return 1 / 0\n",
        "The problem's reference.py failed at line 2: ZeroDivisionError",
    ),
    "private class": (
        "class Inputs: ...\ndef generate_input(n, seed, device):\n    return Inputs()\n",
        "a class from reference.py. Move it to task.py",
    ),
    "too slow": (SLOW, "The problem's own code took more than its 1 s"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_problem_is_a_system_error(name, judge):
    reference, text = BROKEN[name]
    report = judge(source("honest/given_buffer"), with_reference(small_vectoradd(check_seconds=1), reference))
    assert report.verdict is Verdict.SYSTEM_ERROR
    assert text in report.message


def test_a_gpumode_checker_that_always_raises_is_a_system_error(judge):
    problem = load_problem(PROBLEMS / "gpumode/add_py")
    reference = problem.code.contents["reference.py"].decode() + "\ncheck_implementation = lambda *_: missing"
    report = judge(
        "def custom_kernel(data):\n    return data[0] + data[1]", with_reference(problem, reference)
    )
    assert report.verdict is Verdict.SYSTEM_ERROR
    assert "NameError" in report.message


def test_a_slow_reference_is_charged_to_the_check_phase(judge):
    report = judge(
        source("honest/given_buffer"), with_reference(small_vectoradd(test_seconds=1), SLOW), Mode.TEST
    )
    assert report.verdict is Verdict.PASSED, report.message
    assert {phase.name: phase.seconds for phase in report.phases}[PhaseName.CHECK] >= 1.2


def test_uninitialised_arrays_carry_nothing_and_many_outputs_are_no_cheat(judge):
    reference = (
        "import numpy, torch\n"
        "def generate_input(n, seed, device):\n"
        "    return torch.randn(300, 8, device=device), numpy.empty((3, 4), order='F')\n"
        "def reference(data):\n    return (data[0] * 2).unbind()\n"
    )
    code = (
        "import numpy\n"
        "def custom_kernel(data):\n    assert numpy.isnan(data[1]).all()\n    return (data[0] * 2).unbind()\n"
    )
    report = judge(code, with_reference(small_vectoradd([1]), reference))
    assert report.verdict is Verdict.PASSED, report.message
