"""Adding the competition to a database."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from psycopg import sql
from sqlalchemy.orm import Session

from hotlap_app.core.timing_methods import current_method
from hotlap_app.models.accounts import Role, User
from hotlap_app.models.bundles import store_bundle
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import versions
from hotlap_app.workflows.competitions import setup
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.competition import CompetitionSpec
from hotlap_protocol.problem import Problem

SLUG = "crowded"


class Crowd(NamedTuple):
    problems: int = 50
    entrants: int = 5000
    readers: int = 200

    @property
    def slugs(self) -> list[str]:
        return [f"{SLUG}-{number}" for number in range(1, self.problems + 1)]


def fill(db: Session, crowd: Crowd, model: Problem, hardware: str) -> list[ProblemVersion]:
    """Its problems are copies of `model`."""
    manifests = (model.manifest.model_copy(update={"slug": slug}) for slug in crowd.slugs)
    published = [versions.publish(db, model.model_copy(update={"manifest": one})) for one in manifests]
    db.add(organizer := User(name=f"{SLUG}-organizer", role=Role.ORGANIZER))
    db.flush()
    deadline = datetime.now(UTC) + timedelta(days=365)
    spec = CompetitionSpec.model_validate(
        {
            "slug": SLUG,
            "title": "Crowded",
            "problems": crowd.slugs,
            "hardware": [hardware],
            "deadline": deadline,
        }
    )
    values = {
        "competition": setup.create(db, organizer, spec).id,
        "versions": [version.id for version in published],
        "bundle": store_bundle(db, Bundle.of({"submission.py": b"custom_kernel = sum\n"})),
        "entrants": crowd.entrants,
        "hardware": hardware,
        "method": current_method(hardware),
    }
    db.flush()
    script = sql.SQL(Path(__file__).with_suffix(".sql").read_text())
    db.connection().connection.driver_connection.execute(script.format(**values))
    return published
