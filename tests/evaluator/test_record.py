from hotlap_evaluator.exchange.host_messages import CaseFinished, Concluded
from hotlap_evaluator.plan import plan_cases
from hotlap_evaluator.record import Record
from hotlap_evaluator.statistics import summarize
from hotlap_protocol.report import Environment, Mode, Verdict
from tests.evaluator.support import small_vectoradd


def test_the_note_on_host_time_names_the_cases_that_it_is_about():
    manifest = small_vectoradd([10, 20, 30]).manifest
    record = Record(manifest, plan_cases(manifest, Mode.RANKED, "cuda"), Environment(hardware="H100"))
    for index, counted in enumerate((True, False, True), start=1):
        record.start_case(index)
        timing = summarize([1.0] * 6).model_copy(update={"host_time_counted": counted})
        record.finish_case(CaseFinished(timing=timing))
    (note,) = record.report(Concluded(verdict=Verdict.PASSED), "", ("pytorch",)).notes
    assert note.endswith("its host time is counted in: n=10; n=30.")
