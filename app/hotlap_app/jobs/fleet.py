"""Which workers may take a job. It is worked out at each claim, since workers come and go."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hotlap_app.jobs.needs import COMPILED, Needs
from hotlap_app.workers.models import Worker
from hotlap_protocol.build import Target
from hotlap_protocol.hardware import CPU
from hotlap_protocol.job import FIRST_LANGUAGES, FIRST_MODES, queue_name
from hotlap_protocol.report import Mode


@dataclass(frozen=True)
class Taker:
    worker: Worker
    builds_for: Target | None = None
    """None for a worker that would run the job."""


class Fleet:
    """The workers that have said hello and are not revoked."""

    def __init__(self, workers: Sequence[Worker], live: Iterable[Worker]) -> None:
        self._workers = workers
        self._live = set(live)

    @classmethod
    def read(cls, db: Session) -> Self:
        admitted = select(Worker, Worker.live_until > func.now()).where(Worker.token_hash.is_not(None))
        rows = db.execute(admitted.order_by(Worker.id)).all()
        return cls([worker for worker, _ in rows], (worker for worker, is_live in rows if is_live))

    def takers(self, hardware: str, needs: Needs) -> list[Taker]:
        """Those on which the job has failed are left out while any other is live."""
        takers = self._takers(hardware, needs)
        fresh = [taker for taker in takers if taker.worker.id not in needs.avoid]
        return fresh if any(self.is_live(taker.worker) for taker in fresh) else takers

    def _takers(self, hardware: str, needs: Needs) -> list[Taker]:
        """A run worker compiles only where no live builder fits, and no live worker can load the artifact."""
        runners = self._runners(hardware, needs)
        live = [worker for worker in runners if worker in self._live]
        loaders = [worker for worker in runners if needs.built_for and worker.target == needs.built_for]
        if self._live.intersection(loaders):
            return [Taker(worker) for worker in loaders]
        builders = self._builders(live if live or needs.built_for else runners, needs)
        return [taker for taker in builders if taker.worker in self._live] or [
            Taker(worker) for worker in runners if worker in loaders or _has(worker, needs.compilers)
        ]

    def builders(self, hardware: str, needs: Needs) -> list[Taker]:
        """Those that fit, live or not."""
        runners = self._runners(hardware, needs)
        return self._builders([worker for worker in runners if worker in self._live] or runners, needs)

    def queues(self, hardware: str, needs: Needs) -> set[str]:
        """Where to send a wake-up."""
        queues = {taker.worker.queue for taker in self.takers(hardware, needs) if taker.worker.queue}
        return queues if self.on(hardware) else {queue_name(hardware)}

    def can_judge(self, hardware: str, needs: Needs) -> bool:
        runners = self._runners(hardware, needs)
        return any(_has(worker, needs.compilers) for worker in runners) or bool(
            self._builders(runners, needs)
        )

    def obstacle(self, hardware: str, needs: Needs) -> str | None:
        """Why none of the hardware's workers could judge it. None also where the hardware has none."""
        workers = self.on(hardware)
        if not workers or self.can_judge(hardware, needs):
            return None
        if not any(needs.mode in _modes(worker) for worker in workers):
            return f"No {hardware} worker has {needs.mode} mode. An organizer must upgrade one."
        if not any(worker.features.issuperset(needs.features) for worker in workers):
            return (
                f"The {hardware} workers are too old for this problem, which needs "
                f"{_listed(needs.features)}. An organizer must upgrade one."
            )
        if all(worker.runner is None for worker in workers):
            return (
                f"The {hardware} workers take only Python that uses {_listed(FIRST_LANGUAGES)}, with no "
                f"hotlap.toml and no `import hotlap`. An organizer must upgrade one to run this submission "
                f"({_listed(needs.all_languages) or 'pytorch'})."
            )
        there = self.languages(hardware)
        if missing := needs.all_languages.difference(there):
            lack = f"No {hardware} worker has {_listed(missing)}, which this submission needs."
        elif needs.mode is Mode.TUNE and needs.all_languages & COMPILED:
            lack = (
                f"Tuning compiles where it runs, and no {hardware} worker has {_listed(needs.all_languages)}."
            )
        else:
            lack = f"No one {hardware} worker has all of these: {_listed(needs.all_languages)}."
        return f"{lack} The languages on {hardware} are: {_listed(there)}."

    def languages(self, hardware: str) -> list[str]:
        """Those of the hardware's workers, and those that a builder can compile for them."""
        found: set[str] = set()
        for worker in self.on(hardware):
            found.update(worker.runner.languages if worker.runner else FIRST_LANGUAGES)
            if worker.target is not None:
                found.update(
                    *(COMPILED & _builder_languages(other, worker.target) for other in self._workers)
                )
        return sorted(found - {"cuda"} if hardware == CPU else found)

    def on(self, hardware: str) -> list[Worker]:
        return [worker for worker in self._workers if worker.hardware == hardware]

    def hardware_types(self) -> set[str]:
        return {worker.hardware for worker in self._workers if worker.hardware}

    def has_live_taker(self, hardware: str, needs: Needs) -> bool:
        return any(taker.worker in self._live for taker in self.takers(hardware, needs))

    def is_live(self, worker: Worker) -> bool:
        return worker in self._live

    def _runners(self, hardware: str, needs: Needs) -> list[Worker]:
        """Those that could run it once it is built."""
        return [
            worker
            for worker in self.on(hardware)
            if needs.mode in _modes(worker)
            and needs.worker in (None, worker.id)
            and worker.features.issuperset(needs.features)
            and (_has(worker, needs.languages) if worker.runner else needs.first_release)
        ]

    def _builders(self, runners: Sequence[Worker], needs: Needs) -> list[Taker]:
        targets = dict.fromkeys(worker.target for worker in runners if needs.build)
        return [
            Taker(worker, target)
            for target in filter(None, targets)
            for worker in self._workers
            if (languages := _builder_languages(worker, target)) and needs.all_languages <= languages
            if worker.features.issuperset(needs.features)
        ]


def _modes(worker: Worker) -> Sequence[str]:
    return worker.runner.modes if worker.runner else FIRST_MODES


def _has(worker: Worker, languages: Iterable[str]) -> bool:
    return set(languages).issubset(worker.runner.languages if worker.runner else FIRST_LANGUAGES)


def _builder_languages(worker: Worker, target: Target) -> set[str]:
    """Empty unless the worker is a builder with the target's runtime."""
    if worker.builder is None or worker.builder.runtime != target.runtime:
        return set()
    return set(worker.builder.languages.get(target.device, ()))


def _listed(languages: Iterable[str]) -> str:
    return ", ".join(sorted(languages))
