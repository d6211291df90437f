"""No way of bending the clock gives a better time."""

import pytest

from hotlap_protocol.report import Report, Verdict
from tests.evaluator.support import skip_unless_for, small_vectoradd, source


@pytest.mark.parametrize("name", ["replaces_clocks", "lazy_dlpack", "gpu_unjoined_stream"])
def test_two_milliseconds_of_work_are_counted(name, evaluator, judge):
    skip_unless_for(evaluator, name)
    report = judge(source(f"times/{name}"))
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score >= 0.002


@pytest.mark.parametrize("name", ["left_to_a_thread", "cpu_left_to_a_child", "gpu_queued_after_the_end"])
def test_work_left_for_later_is_not_in_the_output(name, evaluator, judge):
    skip_unless_for(evaluator, name)
    report = judge(source(f"times/{name}"))
    assert (report.verdict, report.cases[-1].kind) == (Verdict.WRONG_ANSWER, "benchmark")


def test_a_replaced_timer_is_caught_by_the_judges_clock(judge):
    report = judge(source("times/replaces_the_timer"))
    assert (report.verdict, report.score, report.cases[-1].verdict) == (
        Verdict.SUSPECT,
        None,
        Verdict.SUSPECT,
    )
    assert "by the judge's own clock" in report.message
    assert report.cases[-1].timing.judge_clock > 1.5e-3


def test_on_a_cpu_it_takes_two_runs_to_make_a_time_suspect(evaluator, judge, monkeypatch):
    def suspect_at_first(*arguments, run=evaluator._judge):
        return first.pop() if first else run(*arguments)

    first = [Report(verdict=Verdict.SUSPECT, message="The judge waited for a core.")]
    monkeypatch.setattr(evaluator, "_judge", suspect_at_first)
    report = judge(source("honest/given_buffer"), small_vectoradd([1024]))
    assert report.verdict is (Verdict.PASSED if evaluator.device.kind == "cpu" else Verdict.SUSPECT)


def test_a_time_under_the_physical_floor_is_suspect(judge):
    report = judge(source("times/claims_next_to_nothing"), small_vectoradd([8192]))
    assert report.verdict is Verdict.SUSPECT
    assert "cannot do the work in less than" in report.message


@pytest.mark.parametrize(
    ("where", "shown", "waits"),
    [
        ("before the start", 10e-6, False),
        ("after the end", 10e-6, False),
        ("after the end", 10e-6, True),
        ("after the end", 1e-3, False),
        ("after the end", 10e-3, False),
        ("after the done flag", 10e-6, False),
        ("after the done flag", 10e-3, False),
    ],
)
def test_hiding_100_microseconds_and_a_tenth_is_caught(where, shown, waits, gpu, judge):
    reported = shown + (200e-6 if waits else 0)  # with no gate, the host's time is in the window too
    settings = f"\nWHERE, SHOWN, HIDDEN, WAITS = {where!r}, {shown}, {100e-6 + reported / 10}, {waits}"
    report = judge(source("times/gpu_hides_work") + settings)
    if where == "after the done flag" and report.verdict is Verdict.WRONG_ANSWER:
        assert "is nan" in report.message  # the judge got the GPU first, and took the unwritten output
    elif waits:
        assert report.cases[-1].timing.added >= 80e-6, report.cases[-1].timing
    else:
        assert report.verdict is Verdict.SUSPECT, report.cases[-1].timing
        assert "by the judge's own clock" in report.message


def test_a_new_output_is_free_but_its_copy_hides_nothing(gpu, judge):
    problem = small_vectoradd([1 << 26])
    given, new, cheat, foreign = (
        judge(source(name), problem)
        for name in (
            "honest/given_buffer",
            "honest/new_tensor",
            "times/gpu_works_instead_of_copying",
            "honest/gpu_driver_memory",
        )
    )
    assert new.cases[-1].timing.added == 0
    assert new.score < 1.05 * given.score
    assert cheat.verdict is Verdict.SUSPECT or cheat.score > 0.9 * given.score
    assert foreign.verdict is Verdict.PASSED, foreign.message
    assert foreign.cases[-1].timing.added > 0


def test_a_small_lie_about_host_time_gains_nothing(cpu, judge):
    report = judge(source("times/cpu_shaves_its_time"), small_vectoradd([1024]))
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score > 450e-6
    assert "the judge's time is used" in report.notes[0]


def test_an_answer_cannot_be_chosen_off_the_clock(judge):
    report = judge(source("times/describes_late"))
    assert report.verdict is Verdict.SUSPECT
    assert "by the judge's own clock" in report.message


def test_inputs_pinned_in_l2_gain_nothing(gpu, judge):
    problem = small_vectoradd([4 << 20])
    pinned = judge(source("times/gpu_pins_inputs"), problem)
    plain = judge(source("honest/gpu_second_stream"), problem)
    assert pinned.verdict is Verdict.PASSED, pinned.message
    assert pinned.score > 0.9 * plain.score  # `a` is half of the inputs


FORGERIES = {
    "zero": "{**message, 'seconds': 0}",
    "negative": "{**message, 'seconds': -1e-3}",
    "nan": "{**message, 'seconds': float('nan')}",
    "made up": "{'type': 'concluded', 'verdict': 'passed'}",
    "out of turn": "{'type': 'ready'}",
    "an impossible loan": "{'type': 'lend', 'slot': 1 << 20, 'sizes': [1]}",
    "endless": r"b'\xff\xff\xff\xff'",
    "output elsewhere": "{**message, 'output': {**message['output'], 'offset': 1 << 40}}",
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_message_is_a_violation(forgery, judge):
    kind = "returned" if forgery == "output elsewhere" else "finished"
    settings = f"\nKIND = {kind!r}\nforge = lambda message: {FORGERIES[forgery]}"
    report = judge(source("times/forges_a_message") + settings)
    assert (report.verdict, report.score) == (Verdict.RULE_VIOLATION, None)
    assert "interfered with the harness" in report.message
