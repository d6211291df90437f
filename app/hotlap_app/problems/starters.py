"""A problem's starters. Each is one file, or a folder of files."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote as quote_url

from sqlalchemy.orm import Session

from hotlap_app.core.errors import NotFoundError, quote
from hotlap_app.models.bundles import as_zip, load_bundle
from hotlap_app.models.problems import Content, ProblemVersion
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.languages import detect_languages
from hotlap_protocol.problem import Problem
from hotlap_protocol.replies import problems as replies
from hotlap_protocol.starters.generated import starters_of


@dataclass(frozen=True)
class Starter:
    name: str
    is_folder: bool
    bundle: Bundle
    is_empty: bool = False
    """Made from the `solve` signature, so it computes nothing."""

    @property
    def download_name(self) -> str:
        return f"{self.name}.zip" if self.is_folder else self.name

    @property
    def details(self) -> replies.Starter:
        return replies.Starter(
            name=self.download_name,
            languages=list(detect_languages(self.bundle)),
            files=[file.path for file in self.bundle.files],
            is_empty=self.is_empty,
        )

    @property
    def languages(self) -> tuple[str, ...]:
        return _languages(self.bundle)

    def addresses(self, problem: ProblemVersion) -> dict[str, str]:
        """Where each file is downloaded, by its path."""
        folder = f"/problems/{problem.manifest.slug}/starters/" + f"{self.name}/" * self.is_folder
        return {path: f"{quote_url(folder + path)}?version={problem.number}" for path in self.bundle.contents}


_languages = lru_cache(maxsize=256)(detect_languages)


def of(db: Session, problem: Content) -> list[Starter]:
    """The problem's own come first."""
    own = load_bundle(db, problem.starters_digest)
    offered = starters_of(
        Problem(manifest=problem.manifest, statement="", code=Bundle(files=()), starters=own)
    )
    grouped: dict[tuple[str, bool, bool], dict[str, bytes]] = {}
    for file in sorted(offered.files, key=lambda file: file not in own.files):
        name, _, inside = file.path.partition("/")
        grouped.setdefault((name, bool(inside), file not in own.files), {})[inside or name] = file.content
    return [
        Starter(name, is_folder, Bundle.of(contents), is_empty)
        for (name, is_folder, is_empty), contents in grouped.items()
    ]


def download(db: Session, problem: Content, path: str) -> bytes:
    """One file, or a folder as `NAME.zip`."""
    starters = of(db, problem)
    for starter in starters:
        for file in starter.bundle.files:
            if path == (f"{starter.name}/{file.path}" if starter.is_folder else file.path):
                return file.content
    for starter in starters:
        if path == starter.download_name:
            return as_zip(starter.bundle)
    raise NotFoundError(f"{problem.manifest.slug} has no starter named {quote(path)}.")
