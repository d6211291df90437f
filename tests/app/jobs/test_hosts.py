"""Hosts with their slots, and the checks of their cards, as the site sees them."""

import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from hotlap_app import admin
from hotlap_app.core.errors import HotlapError
from hotlap_app.jobs.eligibility import WorkerPool
from hotlap_app.jobs.workers import hosts
from hotlap_app.jobs.workers.cards import PASSES_TO_RETURN, difference
from hotlap_evaluator.sandbox import SandboxError
from hotlap_protocol.card import Calibration, Card
from hotlap_protocol.job import WORKER_API, Health
from hotlap_worker.health import HealthChecks
from hotlap_worker.site import Site
from hotlap_worker.slot import Slot
from tests.app.support import Worker, passed, refusal


def card(model="A test's worker", memory_mb=81559, power_limit_watts=700, **calibration):
    usual = {"multiprocessors": 132, "bytes_per_second": 3e12, "flops": 6e13}
    return Card(
        model=model,
        memory_mb=memory_mb,
        power_limit_watts=power_limit_watts,
        calibration=Calibration(**usual | calibration),
    )


def check(worker, card=None, fault=None):
    """Why it is set aside, if it is."""
    health = Health(card=card, fault=fault).model_dump(mode="json")
    return worker.post(f"{WORKER_API}/health", json=health).raise_for_status().json()["set_aside"]


def join(site, host, *slots):
    tokens = host.post(f"{WORKER_API}/join", json={"slots": slots}).raise_for_status().json()["tokens"]
    return [site._client(Worker, tokens[slot]) for slot in slots]


def live(site):
    return [name for (name,) in site.sql("SELECT name FROM workers WHERE live_until > now() ORDER BY 1")]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (card(), None),
        (card(memory_mb=81089, power_limit_watts=None, flops=5.9e13, bytes_per_second=3.08e12), None),
        (card(model="NVIDIA H200"), "Its model is NVIDIA H200, and the pinned card's is A test's worker."),
        (card(multiprocessors=60), "It has 60 multiprocessors, and the pinned card 132."),
        (card(memory_mb=95830), "It has 95,830 MiB of memory, and the pinned card 81,559."),
        (card(power_limit_watts=500), "Its power limit is 500 W, and the pinned card's 700 W."),
        (card(flops=5.4e13), "It computes 10.0% slower than the pinned card: 54,000 against 60,000 GFLOP/s."),
        (
            card(bytes_per_second=3.3e12),
            "It copies 10.0% faster than the pinned card: 3,300 against 3,000 GB/s.",
        ),
    ],
)
def test_a_card_must_match_the_pinned_one(other, reason):
    assert difference(other, card(), tolerance=0.03) == reason


def test_the_job_of_a_drifting_card_runs_elsewhere_and_keeps_its_tries(start_site):
    site = start_site(max_attempts=1)
    drifting, steady = site.runner("gpu-0"), site.runner("gpu-1")
    assert check(drifting, card()) is check(steady, card()) is None
    ada = site.competitor()
    submission = ada.submit(hardware="H100")
    job = drifting.claim()

    assert "slower" in check(drifting, card(flops=5e13))
    assert drifting.tell("report", job, report=passed(9.0)) == 409
    assert drifting.claim() is None
    assert live(site) == ["gpu-1"]
    steady.judge(passed(1.0))
    assert ada.state(submission)["report"]["score"] == 1.0
    assert site.sql("SELECT action, subject FROM audit_events WHERE action LIKE 'worker%'") == [
        ("worker.set_aside", "worker gpu-0")
    ]


@pytest.mark.parametrize(("earlier", "outcome"), [(3, "released"), (4, "fault")])
def test_a_job_that_upsets_card_after_card_comes_to_use_its_tries(site, earlier, outcome):
    class Upset:
        device, flops = SimpleNamespace(kind="cuda"), 6e13

        def wait_until_ready(self):
            if self.flops < 6e13:
                slot._winding_down.set()

        def check_card(self):
            return card(flops=self.flops)

        def evaluate(self, *_, **__):
            self.flops /= 2
            return passed(disturbance="It throttled.")

    gpu = site.runner()
    site.competitor().submit(hardware="H100")
    for _ in range(earlier):
        gpu.tell("release", gpu.claim())
    with closing(Site(site.url, gpu.headers["Authorization"].split()[1])) as connection:
        slot = Slot(connection, Upset())
        slot.drain()
    assert site.sql(f"SELECT outcome FROM job_attempts WHERE number > {earlier}") == [(outcome,)]


def test_a_card_comes_back_after_passes_in_a_row_and_not_by_a_restart(site):
    gpu = site.runner()
    check(gpu, card())
    slow = card(flops=5e13)
    for reading in (slow, *[card()] * (PASSES_TO_RETURN - 1), slow):
        assert check(gpu, reading)
    gpu = site.runner()
    site.competitor().submit(hardware="H100")
    for _ in range(PASSES_TO_RETURN - 1):
        assert check(gpu, card())
        assert gpu.claim() is None
    assert check(gpu, card()) is None
    assert gpu.claim()


def test_an_operator_pins_another_card(site):
    first, second = site.runner("gpu-0"), site.runner("gpu-1")
    with pytest.raises(HotlapError, match="has not checked a GPU"):
        admin.pin_card(site.database_url, "gpu-1")
    assert check(first, card(flops=5e13)) is None
    assert "faster" in check(second, card())
    assert admin.pin_card(site.database_url, "gpu-1") == card()
    assert [check(second, card()) for _ in range(PASSES_TO_RETURN)][-1] is None
    assert "slower" in check(first, card(flops=5e13))


def test_a_worker_with_no_card_is_back_as_soon_as_its_fault_is_gone(site):
    cpu = site.worker()
    assert check(cpu, fault="No sandbox.") == "No sandbox."
    assert live(site) == []
    assert check(cpu) is None
    assert site.sql("SELECT count(card) FROM hardware_types") == [(0,)]


def test_a_slot_checks_its_card_when_asked_and_a_stop_is_no_fault(site):
    stopping, faults, readings = threading.Event(), [], [card(), card(flops=5e13)]

    def prepare():
        if faults:
            raise faults.pop()

    token = site.runner().headers["Authorization"].removeprefix("Bearer ")
    checkups = HealthChecks(Site(site.url, token), prepare, lambda: readings.pop(0), stopping)
    assert [checkups.is_fit(), checkups.is_fit(), len(readings)] == [True, True, 1]

    stopping.set()
    faults.append(SandboxError("The evaluator is closed."))
    assert not checkups.is_fit()
    assert site.sql("SELECT set_aside FROM workers") == [(None,)]

    assert not checkups.is_fit(afresh=True)
    assert "slower" in site.sql("SELECT set_aside FROM workers")[0][0]


@pytest.mark.parametrize("ending", [admin.revoke_worker, admin.create_worker_token])
def test_a_hosts_slots_end_with_its_token(site, ending):
    host, other = site.worker("rack", hardware=None), site.worker()
    slots = join(site, host, "cuda-0", "cuda-1")
    for slot in slots:
        slot.hello().raise_for_status()
    site.competitor().submit()
    job = slots[0].claim()
    assert live(site) == ["cpu-0", "rack/cuda-0", "rack/cuda-1"]

    ending(site.database_url, "rack")
    assert [worker.hello().status_code for worker in (host, *slots)] == [401] * 3
    assert live(site) == ["cpu-0"]
    assert other.claim().id == job.id


def test_joining_again_retires_the_slots_that_are_gone(site):
    host = site.worker("rack")
    kept, gone = join(site, host, "cuda-0", "cuda-1")
    gone.hello()
    site.competitor().submit()
    job = gone.claim()
    (renewed,) = join(site, host, "cuda-0")
    assert [slot.hello().status_code for slot in (kept, gone, renewed)] == [401, 401, 204]
    assert renewed.claim().id == job.id
    assert host.post(f"{WORKER_API}/claim").status_code == 409


def test_a_token_makes_only_its_own_slots(site):
    host, stranger = site.worker("rack", hardware=None), site.worker("rack/cuda-1")
    (slot,) = join(site, host, "cuda-0")
    for caller, slots, complaint in (
        (slot, ["more"], "not of a host"),
        (host, ["cuda-1"], "not this host's"),
        (host, ["../x"], "slots"),
        (host, [], "slots"),
    ):
        assert complaint in refusal(caller.post(f"{WORKER_API}/join", json={"slots": slots}))[2]
    assert [worker.hello().status_code for worker in (slot, stranger)] == [204, 204]


def test_only_a_worker_is_told_the_broker_and_only_the_one_meant_for_it(start_site):
    plain, telling = start_site(), start_site(worker_broker_url="rediss://:secret@127.0.0.1:1/0")
    assert plain.worker().post(f"{WORKER_API}/broker").json() == {"url": None}
    assert telling.worker().post(f"{WORKER_API}/broker").json() == {"url": "rediss://:secret@127.0.0.1:1/0"}
    assert telling.competitor().post(f"{WORKER_API}/broker").status_code == 401


def test_a_transaction_reads_the_workers_once_and_again_after_it_changes_one(site):
    site.worker("first"), site.worker("second")
    with site.transaction() as db:
        assert len(WorkerPool.read(db).live()) == 2
        admin.revoke_worker(site.database_url, "first")
        assert len(WorkerPool.read(db).live()) == 2
        hosts.revoke(db, "second")
        assert WorkerPool.read(db).live() == []
