from concurrent.futures import ThreadPoolExecutor

from hotlap_protocol.report import Verdict
from tests.app.competing import code, reason
from tests.app.popcorn import Popcorn
from tests.app.support import failed, passed


def rows(board):
    return [(entry["rank"], entry["name"], entry["score"]) for entry in board["entries"]]


def test_each_competitors_best_passed_ranked_result_counts(site):
    ada, bob, worker = site.competitor("ada"), site.competitor("bob"), site.worker()
    runs = [
        (ada, "ranked", passed(3.0), "only a competitor's best counts"),
        (ada, "ranked", passed(2.0), "Ranked #2 on the cpu board."),
        (ada, "ranked", passed(2.0), "only a competitor's best counts"),
        (ada, "ranked", passed(4.0), "(2.000 s) holds #2"),
        (ada, "ranked", passed(None), "no timed case"),
        (ada, "benchmark", passed(0.1), "this was a benchmark run"),
        (ada, "test", passed(None), "this was a test run"),
        (bob, "ranked", passed(1.0), "Ranked #1"),
        *(
            (bob, "ranked", failed(verdict), "Not ranked: it")
            for verdict in Verdict
            if verdict not in (Verdict.PASSED, Verdict.SYSTEM_ERROR)
        ),
    ]
    submissions = []
    for number, (competitor, mode, report, _) in enumerate(runs):
        submissions.append(competitor.submit(code(f"kernel{number}"), mode=mode))
        worker.judge(report)
    assert rows(site.board()) == [(1, "bob", 1.0), (2, "ada", 2.0)]
    for submission, (competitor, _, _, words) in zip(submissions, runs, strict=True):
        assert words in reason(competitor, submission)


def test_resubmitting_buys_no_rank_outside_a_competition(site):
    ada, bob, worker = site.competitor("ada"), site.competitor("bob"), site.worker()
    for competitor, score in ((bob, 2.0), (ada, 2.2), (ada, 2.4), (ada, 1.8)):
        lucky = competitor.submit()
        worker.judge(passed(score))
    assert rows(site.board()) == [(1, "bob", 2.0), (2, "ada", 2.2)]
    assert "The same code has run 3 times" in reason(ada, lucky)
    for slow in (2, 3):
        Popcorn(site, ada).call("DELETE", f"/user/submissions/{slow}")
    assert rows(site.board()) == [(1, "bob", 2.0), (2, "ada", 2.2)]


def test_of_equal_scores_the_earlier_upload_leads_whenever_it_is_judged(site):
    for name in ("first", "second", "third"):
        site.competitor(name).submit()
    worker = site.worker()
    for job in reversed(list(iter(worker.claim, None))):
        worker.tell("report", job, report=passed(1.0))
    assert [name for _, name, _ in rows(site.board())] == ["first", "second", "third"]
    page = site.board(offset=1, limit=1)
    assert (rows(page), page["total"]) == ([(2, "second", 1.0)], 3)


def test_simultaneous_results_leave_the_best(site):
    ada, workers = site.competitor(), [site.worker(f"w{number}") for number in range(6)]
    for number in range(len(workers)):
        ada.submit(code(f"kernel{number}"))
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda worker, score: worker.judge(passed(score)), workers, [4, 2, 1, 3, 6, 5]))
    assert rows(site.board()) == [(1, "ada", 1.0)]


def test_a_board_never_mixes_hardware_methods_or_versions(site):
    ada, cpu, gpu = site.competitor(), site.worker(), site.worker("gpu-0", "H100")
    ada.submit()
    cpu.judge(passed(2.0))
    ada.submit()
    cpu.judge(passed(1.0, method="sundial"))
    ada.submit(hardware="H100")
    gpu.judge(passed(0.5, method="hourglass"))
    assert rows(site.board()) == [(1, "ada", 2.0)]
    assert rows(site.board(method="sundial")) == [(1, "ada", 1.0)]
    assert rows(site.board(hardware="h100")) == [(1, "ada", 0.5)]

    before_the_edit = ada.submit(code("faster"))
    site.publish("A new version.")
    cpu.judge(passed(1.5))
    assert (rows(site.board()), site.board()["version"]) == ([], 2)
    assert rows(site.board(version=1)) == [(1, "ada", 1.5)]
    assert "a newer version has replaced" in ada.state(before_the_edit)["standing"]["reason"]
