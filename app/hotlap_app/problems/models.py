from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from hotlap_app.database import Base, Document, Id, Now
from hotlap_protocol.problem import Manifest


class PublishedProblem(Base):
    __tablename__ = "problems"

    id: Mapped[Id]
    slug: Mapped[str] = mapped_column(unique=True)
    current_version: Mapped[int]
    """The number of the version that takes submissions."""
    is_reference: Mapped[bool] = mapped_column(server_default="false")
    """Whether that version came with Hotlap, which may then replace it."""
    is_hidden: Mapped[bool] = mapped_column(server_default="false")
    """Whether it is kept from competitors until a competition opens it."""
    created_at: Mapped[Now]


class ProblemVersion(Base):
    """Immutable: a trigger refuses updates."""

    __tablename__ = "problem_versions"
    __table_args__ = (UniqueConstraint("problem_id", "number"),)

    id: Mapped[Id]
    problem_id: Mapped[int] = mapped_column(ForeignKey("problems.id"))
    number: Mapped[int]
    digest: Mapped[str]
    manifest: Mapped[Manifest] = mapped_column(Document(Manifest))
    statement: Mapped[str] = mapped_column(deferred=True)
    code_digest: Mapped[str] = mapped_column(ForeignKey("bundles.digest"))
    starters_digest: Mapped[str] = mapped_column(ForeignKey("bundles.digest"))
    created_at: Mapped[Now]
    continues_id: Mapped[int | None] = mapped_column(ForeignKey("problem_versions.id"))
    """An earlier version that judges alike, and whose boards this one shares."""

    @property
    def boards_id(self) -> int:
        """The version that its boards are filed under."""
        return self.continues_id or self.id
