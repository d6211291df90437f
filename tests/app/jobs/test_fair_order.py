"""Competitors take turns."""

from concurrent.futures import ThreadPoolExecutor

from hotlap_app.jobs import queue
from hotlap_protocol.build import Build
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.report import Verdict
from tests.app.competing import Cup, code
from tests.app.support import failed, passed

BUILT = Build(artifact=Bundle.of({"kernel.so": b"built"}))
TRITON = {"submission.py": b"import triton\n\ndef custom_kernel(data):\n    return data\n"}


def native(name):
    return code("kernel") | {"kernel.cu": f"__global__ void {name}() {{}}\n".encode()}


def order(worker):
    return [job.submission_id for job in iter(worker.claim, None)]


def sweep(site):
    with site.transaction() as db:
        queue.rebalance(db)


def test_after_fifty_of_ones_jobs_anothers_starts_within_two(site):
    ada, bob, eve, worker = (*map(site.competitor, ("ada", "bob", "eve")), site.worker())
    adas = [ada.submit() for _ in range(50)]
    for _ in range(3):
        worker.judge(passed())
    bobs, eves = [bob.submit(), bob.submit()], eve.submit()
    expected = {adas[3]: ada, bobs[0]: bob, eves: eve, adas[4]: ada, bobs[1]: bob, adas[5]: ada}
    assert [owner.state(one)["queue"]["position"] for one, owner in expected.items()] == [1, 2, 3, 4, 5, 6]
    assert [worker.claim().submission_id for _ in expected] == list(expected)


def test_newcomers_without_end_starve_nobody(site):
    ada, others, worker = site.competitor(), [site.competitor(name) for name in "xyz"], site.worker()
    adas, started = [ada.submit() for _ in range(3)], []
    for number in range(7):
        others[number % 3].submit()
        started.append((job := worker.claim()).submission_id)
        worker.tell("report", job, report=passed())
    assert set(adas) <= set(started)


def test_a_team_has_one_turn_also_for_what_waited_before_it_formed(site):
    ada, bob, eve, cup = (*map(site.competitor, ("ada", "bob", "eve")), Cup(site, team_size=2))
    earlier = [member.submit() for member in (ada, bob, ada, bob)]
    cup.team("Team", ada, bob)
    assert cup.worker.claim().submission_id == earlier[0]
    sweep(site)
    later = [member.submit() for member in (bob, ada)]
    eves = [eve.submit() for _ in range(4)]
    assert order(cup.worker) == [
        *earlier[1:3],
        eves[0],
        earlier[3],
        eves[1],
        later[0],
        eves[2],
        later[1],
        eves[3],
    ]


def test_a_builder_that_has_raced_ahead_puts_nobody_behind(site):
    ada, bob, gpu, builder = site.competitor(), site.competitor("bob"), site.runner(), site.builder()
    adas = [ada.submit(native(f"k{number}"), hardware="H100") for number in range(6)]
    plain = ada.submit(hardware="H100")
    assert gpu.claim().submission_id == plain
    for _ in range(4):
        builder.tell("build", builder.claim(), build=BUILT)
    bobs = bob.submit(native("bobs"), hardware="H100")
    job = builder.claim()
    assert job.submission_id == bobs
    builder.tell("build", job, build=BUILT)
    assert [gpu.claim().submission_id for _ in range(3)] == [adas[0], bobs, adas[1]]


def test_a_builder_serves_hardware_types_whose_rounds_differ(site):
    ada, builder = site.competitor(), site.builder()
    site.runner()
    site.runner("gpu-1")
    site.sql(
        "INSERT INTO hardware_types VALUES ('L4'); UPDATE workers SET hardware = 'L4' WHERE name = 'gpu-1';"
        "INSERT INTO rounds VALUES ('H100', 500)"
    )
    ids = [ada.submit(native(f"k{n}"), hardware=name) for n, name in enumerate(("L4", "L4", "H100", "H100"))]
    assert order(builder) == [ids[0], ids[2], ids[1], ids[3]]


def test_a_retry_keeps_its_place_and_a_cancel_gives_its_turn_back(site):
    ada, bob, worker = site.competitor(), site.competitor("bob"), site.worker()
    adas, bobs = [ada.submit() for _ in range(4)], [bob.submit() for _ in range(3)]
    job = worker.claim()
    worker.judge(passed())
    worker.tell("report", job, report=failed(Verdict.SYSTEM_ERROR))
    for one in adas[1:3]:
        ada.post(f"/api/v1/submissions/{one}/cancel").raise_for_status()
    assert order(worker) == [adas[0], adas[3], *bobs[1:]]


def test_jobs_that_a_host_hands_back_together_all_keep_their_turns(site):
    ada, bob, worker = site.competitor(), site.competitor("bob"), site.worker()
    adas = [ada.submit() for _ in range(4)]
    jobs = [worker.claim() for _ in adas]
    bobs = bob.submit()
    for job in jobs:
        worker.tell("release", job)
    sweep(site)
    assert order(worker) == [*adas, bobs]


def test_jobs_that_could_not_start_hold_nobody_up_and_save_no_turns(site):
    ada, bob, plain = site.competitor(), site.competitor("bob"), site.runner()
    special = site.runner("gpu-1", languages=["triton"])
    site.sql("UPDATE workers SET live_until = NULL WHERE name = 'gpu-1'")
    adas = [ada.submit(TRITON, hardware="H100") for _ in range(4)]
    assert ada.state(adas[0])["stall"]["message"] == "No H100 worker that can judge it is live."
    for _ in range(5):
        assert bob.state(bob.submit(hardware="H100"))["queue"]["position"] == 1
        plain.judge(passed())
    bobs = bob.submit(hardware="H100")
    assert special.claim().submission_id == adas[0]
    sweep(site)
    assert [special.claim().submission_id for _ in range(3)] == [adas[1], adas[2], bobs]


def test_a_rejudge_that_has_waited_long_gets_turns(site):
    ada, olga, worker = site.competitor(), site.organizer_api(), site.worker()
    old = [ada.submit(), ada.submit()]
    for score in (1, 2):
        worker.judge(passed(score))
    olga.post("/api/v1/problems/add/rejudges", json={"reason": "A bad card."}).raise_for_status()
    new = [ada.submit(mode="test") for _ in range(3)]
    sweep(site)
    assert worker.claim().submission_id == new[0]
    site.sql("UPDATE jobs SET created_at = now() - interval '11 minutes'")
    sweep(site)
    sweep(site)
    assert order(worker) == [old[0], new[1], new[2], old[1]]


def test_parallel_uploads_and_claims_at_two_sites_keep_the_turns(start_site):
    sites = [start_site(), start_site()]
    adas = [site.competitor() for site in sites]
    workers = [sites[number % 2].worker(f"w{number}") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: adas[number % 2].submit(), range(12)))
        assert sites[0].sql("SELECT count(DISTINCT turn) FROM jobs") == [(12,)]
        bobs = sites[0].competitor("bob").submit(mode="test")
        first = list(pool.map(lambda worker: worker.claim().submission_id, workers))
    assert (bobs in first, len(set(first))) == (True, 4)
