"""Sets of files, each stored once under its digest."""

import contextlib
from collections.abc import Iterable

from sqlalchemy import ForeignKey, delete, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Mapped, Session, mapped_column

from hotlap_app.database import Base
from hotlap_protocol.bundle import Bundle


class StoredBundle(Base):
    __tablename__ = "bundles"

    digest: Mapped[str] = mapped_column(primary_key=True)


class StoredFile(Base):
    __tablename__ = "bundle_files"

    bundle_digest: Mapped[str] = mapped_column(ForeignKey("bundles.digest"), primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


def store_bundle(db: Session, bundle: Bundle) -> str:
    digest = bundle.digest
    is_new = db.scalar(
        insert(StoredBundle).values(digest=digest).on_conflict_do_nothing().returning(StoredBundle.digest)
    )
    if is_new and bundle.files:
        rows = [
            {"bundle_digest": digest, "path": file.path, "content": file.content} for file in bundle.files
        ]
        db.execute(insert(StoredFile), rows)
    return digest


def load_bundle(db: Session, digest: str) -> Bundle:
    rows = db.execute(select(StoredFile.path, StoredFile.content).where(StoredFile.bundle_digest == digest))
    return Bundle.of({row.path: row.content for row in rows})


def delete_bundle(db: Session, digest: str) -> None:
    """Raises `IntegrityError` while any row names it."""
    db.execute(delete(StoredFile).where(StoredFile.bundle_digest == digest))
    db.execute(delete(StoredBundle).where(StoredBundle.digest == digest))


def delete_unused(db: Session, digests: Iterable[str]) -> None:
    """Delete those that no row names. The empty one stays, since someone is always about to name it."""
    for digest in set(digests) - {Bundle(files=()).digest}:
        with contextlib.suppress(IntegrityError), db.begin_nested():
            delete_bundle(db, digest)


as_zip = Bundle.as_zip
