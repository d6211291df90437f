from concurrent.futures import ThreadPoolExecutor

from hotlap_protocol.intake import MAX_UPLOAD_BYTES
from hotlap_protocol.report import PhaseName, Progress, Report
from tests.app.support import CODE, passed, problem, refusal


def test_a_submission_from_upload_to_board(site):
    ada, worker = site.competitor(), site.worker()
    submission = ada.submit({"Submission.PY": CODE.replace(b"\n", b"\r\n"), "lib/__init__.py": b""})
    assert (ada.state(submission)["status"], ada.state(submission)["report"]) == ("queued", None)

    job = worker.claim()
    assert job.submission.contents == {"submission.py": CODE, "lib/__init__.py": b""}
    assert job.problem.digest == problem().digest
    assert (job.submission_id, job.mode, job.hardware, job.attempt) == (submission, "ranked", "cpu", 1)
    assert worker.tell("heartbeat", job, progress=Progress(phase=PhaseName.TEST)) == 204
    assert worker.tell("heartbeat", job) == 204
    state = ada.state(submission)
    assert (state["status"], state["progress"]["phase"]) == ("running", "test")

    report = passed(log="a\0b")
    assert worker.tell("report", job, report=report) == 204
    state = ada.state(submission)
    assert (state["status"], state["progress"], state["standing"]["rank"]) == ("done", None, 1)
    assert Report.model_validate(state["report"]) == report
    [entry] = site.board()["entries"]
    assert entry.items() >= {"rank": 1, "name": "ada", "score": 1e-3, "submission_id": submission}.items()


def test_a_bad_upload_is_told_why_and_leaves_nothing(site):
    ada = site.competitor()
    site.publish(slug="big", hardware=("H100",))
    bundles = site.sql("SELECT count(*) FROM bundles")
    for upload, status, code, cause in [
        ({"files": {}}, 422, "invalid_upload", "no file"),
        ({"files": {"a.py": b""}}, 422, "invalid_upload", "'a.py' is empty"),
        ({"files": {"a.py": bytes(range(256))}}, 422, "invalid_upload", "binary"),
        ({"files": {"../a.py": CODE}}, 422, "invalid_upload", "outside"),
        ({"files": {"": CODE}}, 422, "invalid_request", "file name"),
        ({"files": {"a.py": b"#" * (MAX_UPLOAD_BYTES + 1)}}, 413, "too_large", "4 MiB"),
        ({"files": {"a.py": b"#" * (3 * MAX_UPLOAD_BYTES)}}, 413, "too_large", "4 MiB"),
        ({"slug": "nope"}, 404, "unknown_problem", "'nope'"),
        ({"slug": "a%00"}, 404, "unknown_problem", "Unknown problem"),
        ({"hardware": "TPU\0"}, 422, "unknown_hardware", "H100"),
        ({"hardware": "gpu"}, 422, "unknown_hardware", "'gpu'"),
        ({"hardware": ""}, 422, "invalid_request", "'hardware' is missing"),
        ({"slug": "big"}, 422, "unsupported_hardware", "H100"),
        ({"mode": "fast"}, 422, "unknown_mode", "test, benchmark, ranked"),
        ({"key": "k" * 256}, 422, "invalid_request", "Idempotency-Key"),
    ]:
        got = refusal(ada.upload(**upload))
        assert got[:2] == (status, code), got
        assert cause in got[2]
    assert site.sql("SELECT count(*) FROM submissions") == [(0,)]
    assert site.sql("SELECT count(*) FROM bundles") == bundles


def test_a_body_with_no_declared_length_is_bounded_too(site):
    head = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a.py"\r\n\r\n'
    ada, route = site.competitor(), "/api/v1/problems/add/submissions"
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    reply = ada.post(route, content=iter([head, *[b"#" * 2**20] * 8]), headers=headers)
    assert refusal(reply) == (413, "too_large", "The upload is too large: the limit is 4 MiB.")
    assert refusal(ada.post(route, content=b"not multipart", headers=headers))[:2] == (400, "invalid_request")


def test_a_repeated_key_submits_once(site):
    ada = site.competitor()
    with ThreadPoolExecutor(6) as pool:
        [first] = set(pool.map(lambda _: ada.submit(key="k"), range(6)))
    assert site.sql("SELECT count(*) FROM jobs") == [(1,)]
    site.publish("A new version.")
    assert ada.submit(key="k", hardware="CPU") == first
    assert refusal(ada.upload(key="k", mode="test"))[:2] == (409, "idempotency_key_reused")
    assert refusal(ada.upload({"a.py": b"x = 1"}, key="k"))[0] == 409
    assert len({first, site.competitor("bob").submit(key="k"), ada.submit(), ada.submit()}) == 4


def test_more_requests_than_threads_share_one_connection(start_site):
    ada = start_site(database_connections=1).competitor()
    with ThreadPoolExecutor(60) as pool:
        assert len(set(pool.map(lambda _: ada.submit(), range(60)))) == 60


def test_a_submission_is_for_its_owner_and_organizers(site):
    route = f"/api/v1/submissions/{site.competitor().submit()}"
    site.organizer()
    assert site.competitor("organizer").get(route).status_code == 200
    assert refusal(site.competitor("eve").get(route))[:2] == (404, "unknown_submission")
    for stranger in (site.api(), site.api("made-up"), site.worker()):
        assert refusal(stranger.get(route))[:2] == (401, "unauthenticated")


def test_odd_addresses_get_the_error_format(site):
    ada = site.competitor()
    board = "problems/add/leaderboard?hardware=cpu"
    for path, status in [
        (f"submissions/{10**30}", 404),
        ("submissions/-1", 404),
        ("submissions/one", 422),
        ("nothing", 404),
        ("problems/add/submissions", 405),
        ("problems/add/leaderboard", 422),
        (f"{board}%00", 422),
        (f"{board}&version={10**30}", 404),
        (f"{board}&offset={10**30}", 422),
        (f"{board}&method=%00", 404),
    ]:
        assert refusal(ada.get(f"/api/v1/{path}"))[0] == status, path
    assert "/api/v1/submissions/{submission_id}" in ada.get("/api/v1/openapi.json").json()["paths"]
