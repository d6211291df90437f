"""An organizer's calls, and a worker that answers checks with what a test tells it to."""

from hotlap_protocol.folders import problem_files
from hotlap_protocol.inspection import Finding, Inspection, Peak
from hotlap_protocol.job import WORKER_API, CheckJob
from hotlap_protocol.report import TIMING_METHODS, Environment
from tests.app.support import problem

SOUND = Inspection(
    passed=("Zeros fail.",),
    skipped=("solve.cu needs a GPU.",),
    reference_times=(4e-3,),
    reference_score=4e-3,
    peak=Peak(bytes_per_second=1e10),
    environment=Environment(method=TIMING_METHODS["cpu"], model="A test's worker"),
)
ZEROS_PASS = SOUND.model_copy(update={"findings": (Finding(key="zeros_pass", message="<b>Zeros</b> pass."),)})


def checker(site, hardware="cpu"):
    return site.worker(f"checks-{hardware}", hardware)


def claim_check(worker):
    reply = worker.post(f"{WORKER_API}/claim").raise_for_status()
    return None if reply.status_code == 204 else CheckJob.model_validate_json(reply.content)


def inspect(worker, found=SOUND):
    job = claim_check(worker)
    assert worker.tell("inspection", job, inspection=found) == 204
    return job


def files(content):
    return [("files", file) for file in problem_files(content).contents.items()]


class Organizer:
    def __init__(self, site):
        self.api = site.organizer_api()

    def get(self, path):
        return self.api.get(f"/api/v1{path}").raise_for_status().json()

    def ask(self, path, **body):
        return self.api.post(f"/api/v1{path}", json=body)

    def do(self, path, **body):
        reply = self.ask(path, **body)
        assert reply.is_success, reply.text
        return reply.json()

    def upload(self, content=None, **manifest):
        """The path of the new draft."""
        reply = self.api.post("/api/v1/drafts", files=files(content or problem(**manifest)))
        assert reply.status_code == 201, reply.text
        return f"/drafts/{reply.json()['id']}"
