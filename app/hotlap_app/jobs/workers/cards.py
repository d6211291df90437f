"""Holding every GPU of a hardware type to one card, so that a board's times can be compared."""

import logging

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from hotlap_app.accounts import audit
from hotlap_app.core.errors import ConflictError
from hotlap_app.models.workers import HardwareType, Worker
from hotlap_protocol.card import Card
from hotlap_protocol.hardware import CPU
from hotlap_protocol.job import Health

log = logging.getLogger(__name__)

PASSES_TO_RETURN = 3
"""In a row, for a card that was set aside. One that hovers at the limit should not come and go."""
_MEMORY_SHARE = 0.02  # drivers keep different amounts for themselves


def apply_health_check(db: Session, worker: Worker, health: Health, tolerance: float) -> None:
    """Set the worker aside, or let it work. The first card of a type becomes the measure of the others."""
    worker.checked_at = func.now()
    reason = health.fault
    if health.card is not None and worker.hardware not in (None, CPU):
        worker.card = health.card
        unpinned = update(HardwareType).filter_by(name=worker.hardware).where(HardwareType.card.is_(None))
        if reason is None:
            db.execute(unpinned.values(card=health.card))
        pinned = db.scalar(select(HardwareType.card).filter_by(name=worker.hardware))
        reason = reason or difference(health.card, pinned, tolerance)
    if reason is not None:
        set_aside(db, worker, reason)
    elif worker.set_aside is not None:
        worker.passes += 1
        if health.card is None or worker.passes >= PASSES_TO_RETURN:
            _restore(db, worker)


def pin(db: Session, worker: Worker) -> Card:
    """Make the worker's card, as last checked, the measure of its type."""
    if worker.card is None or worker.hardware is None:
        raise ConflictError(f"The worker {worker.name} has not checked a GPU, so it has no card to pin.")
    db.get_one(HardwareType, worker.hardware).card = worker.card
    audit.record(
        db, None, "hardware.pin", f"hardware {worker.hardware}", worker=worker.name, card=worker.card
    )
    return worker.card


def difference(card: Card, pinned: Card | None, tolerance: float) -> str | None:
    """Why their times could not share a board. A faster card is as wrong as a slower one."""
    if pinned is None:
        return None
    if card.model != pinned.model:
        return f"Its model is {card.model}, and the pinned card's is {pinned.model}."
    ours, theirs = card.calibration, pinned.calibration
    if ours.multiprocessors != theirs.multiprocessors:
        return f"It has {ours.multiprocessors} multiprocessors, and the pinned card {theirs.multiprocessors}."
    if abs(card.memory_mb / pinned.memory_mb - 1) > _MEMORY_SHARE:
        return f"It has {card.memory_mb:,} MiB of memory, and the pinned card {pinned.memory_mb:,}."
    limits = card.power_limit_watts, pinned.power_limit_watts
    if None not in limits and limits[0] != limits[1]:
        return "Its power limit is {} W, and the pinned card's {} W.".format(*limits)
    for work, rate, usual, unit, scale in (
        ("copies", ours.bytes_per_second, theirs.bytes_per_second, "GB/s", 1e9),
        ("computes", ours.flops, theirs.flops, "GFLOP/s", 1e9),
    ):
        if abs(drift := rate / usual - 1) > tolerance:
            return (
                f"It {work} {abs(drift):.1%} {'faster' if drift > 0 else 'slower'} than the pinned card: "
                f"{rate / scale:,.0f} against {usual / scale:,.0f} {unit}."
            )
    return None


def set_aside(db: Session, worker: Worker, reason: str) -> None:
    if worker.set_aside is None:
        log.warning("The worker %s is set aside. %s", worker.name, reason)
        audit.record(db, None, "worker.set_aside", f"worker {worker.name}", reason=reason)
    worker.set_aside, worker.passes, worker.live_until = reason, 0, None


def _restore(db: Session, worker: Worker) -> None:
    """It is live from its next call."""
    worker.set_aside = None
    log.info("The worker %s takes jobs again", worker.name)
    audit.record(db, None, "worker.restore", f"worker {worker.name}")
