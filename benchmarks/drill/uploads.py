"""What the competitors send, through the project's own client, and what each must end as."""

import random
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime

from benchmarks.drill.stack import SLUG
from hotlap_app import admin
from hotlap_client import Client
from hotlap_protocol.report import Mode, Verdict

TARGET = "target"
"""The competitor whose slow jobs the faults are aimed at."""
_OTHERS = [f"competitor-{number}" for number in range(1, 8)]
_SENDERS = 4
_PATIENCE_SECONDS = 180
_BODIES = {
    Verdict.PASSED: "return data + data",
    Verdict.WRONG_ANSWER: "return data + 1",
    Verdict.RUNTIME_ERROR: "raise ValueError(KEY)",
    Verdict.SYSTEM_ERROR: "return data + data",
}
_KINDS = {
    (Mode.RANKED, Verdict.PASSED): 5,
    (Mode.TEST, Verdict.PASSED): 1,
    (Mode.RANKED, Verdict.WRONG_ANSWER): 2,
    (Mode.RANKED, Verdict.RUNTIME_ERROR): 2,
}


@dataclass
class Upload:
    key: str
    user: str
    mode: Mode
    verdict: Verdict
    seconds: float
    """How long it sleeps in the sandbox."""
    tries_lost: int = 0
    """How often its worker was killed, frozen or cut off."""
    sent_at: datetime | None = None
    accepted: Future[int] = field(default_factory=Future)

    @property
    def id(self) -> int:
        return self.accepted.result()

    @property
    def source(self) -> str:
        head = f"import time\n\nKEY = {self.key!r}\ntime.sleep({self.seconds})\n"
        return f"{head}\n\ndef custom_kernel(data):\n    {_BODIES[self.verdict]}\n"


class Competitors:
    def __init__(self, database_url: str, site_url: str, seed: int) -> None:
        self.uploads: list[Upload] = []
        self.tokens = {name: admin.create_api_token(database_url, name) for name in (TARGET, *_OTHERS)}
        self.clients = {
            name: Client(site_url, token, patience=_PATIENCE_SECONDS) for name, token in self.tokens.items()
        }
        self._random = random.Random(seed)
        self._senders = ThreadPoolExecutor(_SENDERS)

    def close(self) -> None:
        self._senders.shutdown(wait=False, cancel_futures=True)
        for client in self.clients.values():
            client.close()

    def send(self, count: int) -> list[Upload]:
        """Quick ones of every kind. It does not wait for the replies."""
        kinds = self._random.choices(list(_KINDS), list(_KINDS.values()), k=count)
        return [self._start(self._random.choice(_OTHERS), *kind, 0) for kind in kinds]

    def send_slow(self, seconds: float, verdict: Verdict = Verdict.PASSED) -> Upload:
        return self._start(TARGET, Mode.RANKED, verdict, seconds)

    def _start(self, user: str, mode: Mode, verdict: Verdict, seconds: float) -> Upload:
        self.uploads.append(upload := Upload(f"upload-{len(self.uploads) + 1}", user, mode, verdict, seconds))
        upload.accepted = self._senders.submit(self._submit, upload)
        return upload

    def _submit(self, upload: Upload) -> int:
        upload.sent_at = datetime.now(UTC)
        files = {"submission.py": upload.source}
        return self.clients[upload.user].submit(
            files, problem=SLUG, hardware="cpu", mode=upload.mode, key=upload.key
        )
