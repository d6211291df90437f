"""Sets of files, each stored once under its digest."""

import io
import zipfile

from sqlalchemy import ForeignKey, delete, select
from sqlalchemy.dialects.postgresql import insert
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


def as_zip(bundle: Bundle) -> bytes:
    """The intake reads it back as the same bundle."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in bundle.files:
            member = zipfile.ZipInfo(file.path)
            member.external_attr = 0o644 << 16
            archive.writestr(member, file.content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
