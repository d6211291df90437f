from hotlap_evaluator.exchange.host_messages import CaseFinished, Concluded
from hotlap_evaluator.host.report_builder import ReportBuilder
from hotlap_evaluator.timing.plan import plan_cases
from hotlap_evaluator.timing.statistics import summarize
from hotlap_protocol.report import HOST_BUSY, Environment, Mode, Verdict
from tests.evaluator.support import small_vectoradd


def report_of(*events):
    manifest = small_vectoradd([10, 20, 30]).manifest
    record = ReportBuilder(manifest, plan_cases(manifest, Mode.RANKED, "cuda"), Environment(hardware="H100"))
    for index, (reason, disturbance) in enumerate(events, start=1):
        record.start_case(index)
        timing = summarize([1.0] * 6).model_copy(update={"live_reason": reason})
        record.finish_case(CaseFinished(timing=timing, disturbance=disturbance))
    return record.report(Concluded(verdict=Verdict.PASSED), "", ("pytorch",))


def test_each_reason_for_live_timing_is_noted_once():
    assert report_of(("It reads.", None), ("", None), ("It reads.", None)).notes == ("It reads.",)


def test_a_busy_host_hides_no_other_disturbance():
    assert report_of(("", HOST_BUSY), ("", "Throttled."), ("", HOST_BUSY)).disturbance == "Throttled."
