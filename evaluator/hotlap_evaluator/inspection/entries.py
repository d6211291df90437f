"""The submissions that come with a problem, and what is expected of each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from hotlap_evaluator.languages import adapters
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.intake import make_bundle
from hotlap_protocol.languages import required_languages, starts_from_python
from hotlap_protocol.problem import Problem
from hotlap_protocol.report import Verdict

_DEVICES: dict[str, DeviceKind] = {"cpu": "cpu", "gpu": "cuda", "cuda": "cuda"}
_NAMES = {"cpu": "the CPU", "cuda": "a GPU"}
_NOTES = (".md", ".txt", ".rst")
_GPU_MOJO = re.compile(rb"^\s*(?:from|import) +(?:max|gpu|std\.gpu)\b", re.MULTILINE)
_GPU_HEADER = re.compile(rb"#\s*include\s*[<\"](?:cu|nv)")


class DeclarationError(Exception):
    """A `hotlap-...:` comment has a value that means nothing."""


@dataclass(frozen=True)
class Entry:
    path: str
    """In the problem's folder, such as `solutions/wrong/tail.py`."""
    files: dict[str, bytes]

    @property
    def key(self) -> str:
        folder, _, name = self.path.partition("/")
        return f"{folder.removesuffix('s')}:{name}"

    def submission(self) -> Bundle:
        """As if it were uploaded. Raises `IntakeError`."""
        return make_bundle(self.files.items())

    def expected(self) -> Verdict:
        if declared := self._declared("verdict", [verdict.value for verdict in Verdict]):
            return Verdict(declared)
        return Verdict.WRONG_ANSWER if self.path.startswith("solutions/wrong/") else Verdict.PASSED

    def obstacle(self, device: DeviceKind) -> str | None:
        """Why it cannot be tried on this device of this host."""
        if (meant := self._device()) not in (None, device):
            return f"it is for {_NAMES[meant or device]}"
        for name in required_languages(self.submission()):
            if device not in adapters()[name].devices:
                return f"{name} does not run on {_NAMES[device]}"
            if not adapters()[name].version():
                return f"this host lacks {name}"
        if self._has_gpu_mojo() and not any(metadata.distributions(name="max-core")):
            return "this host lacks Mojo's GPU library"
        return None

    def _device(self) -> DeviceKind | None:
        if declared := self._declared("device", list(_DEVICES)):
            return _DEVICES[declared]
        words = {"cpu", "gpu"} & set(re.split(r"[^a-z0-9]+", self.path.lower()))
        if len(words) == 1:
            return _DEVICES[words.pop()]
        if self._has_gpu_mojo():
            return "cuda"
        submission = self.submission()
        is_native = not starts_from_python(submission) and submission.entry is None
        on_host = set(required_languages(submission)) <= {"c", "c++", "mojo"}
        return (
            "cpu" if is_native and on_host and not any(map(_GPU_HEADER.search, self.files.values())) else None
        )

    def _has_gpu_mojo(self) -> bool:
        return any(name.endswith(".mojo") and _GPU_MOJO.search(text) for name, text in self.files.items())

    def _declared(self, what: str, choices: list[str]) -> str | None:
        comment = re.compile(rb"(?:#|//|/\*) *hotlap-%b *: *([\w-]*)" % what.encode(), re.IGNORECASE)
        found = next(filter(None, map(comment.search, self.files.values())), None)
        value = found[1].decode().lower().replace("-", "_") if found else None
        if value is not None and value not in choices:
            raise DeclarationError(f"hotlap-{what} must be one of {', '.join(choices)}, not {value!r}.")
        return value


def entries_of(problem: Problem) -> Iterator[Entry]:
    """Each file or folder directly under `starters/`, `solutions/correct/` and `solutions/wrong/`."""
    for top, depth, bundle in (("starters", 1, problem.starters), ("solutions", 2, problem.solutions)):
        grouped: dict[str, dict[str, bytes]] = {}
        for path, content in bundle.contents.items():
            parts = path.split("/")
            grouped.setdefault("/".join([top, *parts[:depth]]), {})["/".join(parts[depth - 1 :])] = content
        yield from (
            Entry(path, files) for path, files in grouped.items() if not path.lower().endswith(_NOTES)
        )
