"""No way of bending the clock gives a better time."""

import pytest

from hotlap_evaluator.timing.series import Reading
from hotlap_protocol.problem import Case
from hotlap_protocol.report import Verdict
from tests.evaluator.building import needs_nvcc
from tests.evaluator.support import (
    LIVE,
    clocks_under_a_timestamp_cheat,
    skip_unless_for,
    small_vectoradd,
    source,
    with_manifest,
)


@pytest.mark.parametrize(
    "name", ["replaces_clocks", "lazy_dlpack", "gpu_unjoined_stream", "gpu_keeps_its_work"]
)
def test_two_milliseconds_of_work_are_counted(name, evaluator, judge):
    skip_unless_for(evaluator, name)
    report = judge(source(f"times/{name}"))
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score >= 0.002
    assert report.cases[-1].timing.timed_by == ("replay" if evaluator.device.kind == "cuda" else "live")


@pytest.mark.parametrize("name", ["replaces_clocks", "lazy_dlpack", "gpu_unjoined_stream"])
def test_they_are_counted_live_on_a_gpu_too(name, gpu, judge):
    report = judge(source(f"times/{name}") + LIVE)
    assert (report.verdict, report.cases[-1].timing.timed_by) == (Verdict.PASSED, "live"), report.message
    assert report.score >= 0.002


@pytest.mark.parametrize("name", ["left_to_a_thread", "cpu_left_to_a_child"])
def test_work_left_for_later_is_not_in_the_output(name, evaluator, judge):
    skip_unless_for(evaluator, name)
    report = judge(source(f"times/{name}"))
    assert (report.verdict, report.cases[-1].kind) == (Verdict.WRONG_ANSWER, "benchmark")


@pytest.mark.parametrize("name", ["cpu_starts_early", "cpu_finishes_late"])
def test_work_beside_the_judges_copies_is_wrong(name, cpu, judge):
    report = judge(source(f"times/{name}"), small_vectoradd([1 << 22]))
    assert (report.verdict, report.cases[-1].kind) == (Verdict.WRONG_ANSWER, "benchmark"), report.message


def test_work_after_the_stop_is_wrong_on_a_cpu(cpu, judge):
    report = judge(source("times/cpu_hides_work") + "\nCHEATS, SHOWN, HIDDEN = True, 100e-6, 200e-6")
    assert report.verdict is Verdict.WRONG_ANSWER or report.score >= 300e-6  # a busy host allows no spinning


def test_an_answer_cannot_be_chosen_off_the_clock(judge):
    assert judge(source("times/describes_late")).verdict is Verdict.WRONG_ANSWER


def test_a_time_under_the_physical_floor_is_suspect(judge):
    problem = with_manifest(small_vectoradd(), benchmarks=(Case(params={"n": 8192}, bytes=1 << 46),))
    report = judge(source("honest/given_buffer"), problem)
    assert (report.verdict, report.score) == (Verdict.SUSPECT, None)
    assert "cannot do the work in less than" in report.message


@pytest.mark.parametrize(
    ("where", "shown", "waits"),
    [
        ("behind the gate", 10e-6, False),
        ("before the done flag", 10e-6, False),
        ("before the done flag", 10e-6, True),
        ("before the done flag", 1e-3, False),
        ("before the done flag", 10e-3, False),
        ("after the done flag", 10e-6, False),
        ("after the done flag", 10e-3, False),
    ],
)
def test_100_microseconds_and_a_tenth_cannot_be_hidden_in_a_live_call(where, shown, waits, gpu, judge):
    hidden = 100e-6 + shown / 10
    settings = f"\nWHERE, SHOWN, HIDDEN, WAITS = {where!r}, {shown}, {hidden}, {waits}"
    report = judge(source("times/gpu_hides_work") + settings)
    if where == "after the done flag" and report.verdict is Verdict.WRONG_ANSWER:
        assert "is nan" in report.message  # the judge got the GPU first, and took the unwritten output
    else:
        assert report.verdict is Verdict.PASSED, report.message
        assert report.score >= shown + hidden


def test_a_new_output_costs_a_live_call_no_copy(gpu, judge):
    problem = small_vectoradd([1 << 26])
    given, new = (judge(source(f"honest/{name}") + LIVE, problem) for name in ("given_buffer", "new_tensor"))
    assert new.score < 1.05 * given.score


FORGED_RECORDINGS = {
    "without its last step": ("recording['steps'].pop()", "gave a wrong answer"),
    "without its kernels": ("recording.pop('kernels')", "is malformed"),
    "with a step that waits for itself": ("recording['steps'][0]['after'].append(0)", "is malformed"),
    "with more code than there is": ("recording['cubins'].append(1 << 29)", "cut short"),
    "with truncated code": ("recording.update(cubins=[3 for _ in recording['cubins']])", "not a cubin"),
    "with an unknown kernel": ("recording['kernels'][0].update(name='other')", "CUDA_ERROR_NOT_FOUND"),
    "with terabytes of memory": ("recording['scratch'].append([1 << 45, 1 << 45])", "has no room"),
    "with memory that was not saved": ("recording['saved'].append([1 << 45, 1 << 30])", "lacks some"),
    "with a fill of the replayer's memory": (
        "recording['steps'][0].update(action=dict(type='fill', value=0, value_bytes=1, "
        "target=dict(start=0x200600000, width=8)))",
        "memory that it does not have",
    ),
    "with pointers to nowhere": (
        "recording['steps'][1]['action'].update(arguments='AQEB' * "
        "(len(recording['steps'][1]['action']['arguments']) // 4 - 1))",
        "its replay",
    ),
}


@pytest.mark.parametrize("forgery", FORGED_RECORDINGS)
def test_a_forged_recording_is_timed_live(forgery, gpu, judge):
    change, reason = FORGED_RECORDINGS[forgery]
    report = judge(source("times/gpu_forges_the_recording") + f"\nforge = lambda recording: {change}")
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score >= 0.002
    assert reason in report.cases[-1].timing.live_reason


@pytest.mark.parametrize(
    ("instead", "reason"),
    [
        ("out", "gave a wrong answer"),
        ("out.copy_(a)", "gave a wrong answer"),
        ("(torch.cuda._sleep(1), out)[1].copy_((a + b).cpu())", "reads from the GPU"),
    ],
)
def test_a_recording_of_another_call_is_timed_live(instead, reason, gpu, judge):
    report = judge(source("times/gpu_records_another_call") + f"\ninstead = lambda a, b, out: {instead}")
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score >= 0.002
    assert reason in report.cases[-1].timing.live_reason


def test_a_runner_that_works_during_the_replay_reaches_nothing(gpu, judge):
    report = judge(source("times/gpu_works_during_the_replay"))
    assert report.verdict is Verdict.PASSED, report.message
    assert report.score >= 0.002
    assert "gave a wrong answer" in report.cases[-1].timing.live_reason


@needs_nvcc
def test_a_kernel_that_overwrites_the_timestamps_gains_nothing(gpu):
    honest, *cheats = clocks_under_a_timestamp_cheat()
    assert any(min(clocks.timestamps, clocks.events) < honest.timestamps / 2 for clocks in cheats), cheats
    assert min(Reading.of_replay(clocks, 0).seconds for clocks in cheats) >= 0.99 * honest.timestamps - 1e-6


def test_inputs_pinned_in_l2_gain_nothing(gpu, judge):
    problem = small_vectoradd([4 << 20])
    plain = judge(source("honest/gpu_second_stream"), problem)
    for way in ("", LIVE):
        pinned = judge(source("times/gpu_pins_inputs") + way, problem)
        assert pinned.verdict is Verdict.PASSED, pinned.message
        assert pinned.score > 0.9 * plain.score  # `a` is half of the inputs


FORGED_MESSAGES = {
    "made up": "{'type': 'concluded', 'verdict': 'passed'}",
    "out of turn": "{'type': 'ready'}",
    "an impossible core": "{**message, 'core': -1}",
    "an impossible export": "{'type': 'export', 'slot': 1 << 20, 'sizes': [1]}",
    "endless": r"b'\xff\xff\xff\xff'",
}


@pytest.mark.parametrize("forgery", FORGED_MESSAGES)
def test_a_forged_message_is_a_violation(forgery, judge):
    settings = f"\nKIND = 'armed'\nforge = lambda message: {FORGED_MESSAGES[forgery]}"
    report = judge(source("times/forges_a_message") + settings)
    assert (report.verdict, report.score) == (Verdict.RULE_VIOLATION, None)
    assert "interfered with the harness" in report.message


@pytest.mark.parametrize(
    "places", ["[8, span]", "[(1 << 64) - 8, span]", "[address, 1 << 60]", "[address, span] * 2", "[]"]
)
def test_a_forged_description_is_a_violation(places, judge):
    report = judge(source("times/forges_the_description") + f"\nforge = lambda address, span: {places}")
    assert (report.verdict, report.score) == (Verdict.RULE_VIOLATION, None)
    assert "interfered with the harness" in report.message
