"""Sets of files, each stored once under its digest."""

from collections.abc import Iterable

from sqlalchemy import ForeignKey, bindparam, delete, select, union
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Mapped, Session, mapped_column

from hotlap_app.core.database import Base
from hotlap_protocol.bundle import Bundle


class StoredBundle(Base):
    __tablename__ = "bundles"

    digest: Mapped[str] = mapped_column(primary_key=True)


class StoredFile(Base):
    __tablename__ = "bundle_files"

    bundle_digest: Mapped[str] = mapped_column(ForeignKey("bundles.digest"), primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


_NEW = insert(StoredBundle).on_conflict_do_nothing().returning(StoredBundle.digest)
_HOLD = (
    select(StoredBundle.digest)
    .filter_by(digest=bindparam("digest"))
    .with_for_update(read=True, key_share=True)
)
_NEW_FILE = insert(StoredFile)
_FILES = select(StoredFile.path, StoredFile.content).where(StoredFile.bundle_digest == bindparam("digest"))


def store_bundle(db: Session, bundle: Bundle) -> str:
    digest, connection = bundle.digest, db.connection()
    while not connection.scalar(_NEW, {"digest": digest}):
        if connection.scalar(_HOLD, {"digest": digest}):  # or else it has just been deleted as unused
            return digest
    if bundle.files:
        rows = [
            {"bundle_digest": digest, "path": file.path, "content": file.content} for file in bundle.files
        ]
        connection.execute(_NEW_FILE, rows)
    return digest


def load_bundle(db: Session, digest: str) -> Bundle:
    rows = db.connection().execute(_FILES, {"digest": digest})
    return Bundle.of({row.path: row.content for row in rows})


def delete_bundle(db: Session, digest: str, *more: str) -> None:
    """Raises `IntegrityError` while any row names one."""
    db.execute(delete(StoredFile).where(StoredFile.bundle_digest.in_([digest, *more])))
    db.execute(delete(StoredBundle).where(StoredBundle.digest.in_([digest, *more])))


def delete_unused(db: Session, digests: Iterable[str]) -> None:
    """Delete those that no row names. The empty one stays, since someone is always about to name it."""
    among = StoredBundle.digest.in_(set(digests) - {Bundle(files=()).digest})
    # One that is locked is being named. The others cannot be from now on, so the next query's answer holds.
    held = db.scalars(select(StoredBundle.digest).where(among).with_for_update(skip_locked=True)).all()
    if not held:
        return
    named = (
        select(key.parent).where(key.parent.in_(held))
        for table in Base.metadata.tables.values()
        for key in table.foreign_keys
        if key.target_fullname == "bundles.digest" and table is not StoredFile.__table__
    )
    if unused := set(held).difference(db.scalars(union(*named))):
        delete_bundle(db, *unused)


as_zip = Bundle.as_zip
