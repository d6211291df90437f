"""The build queue, and which worker gets which job."""

import pytest
import redis
from sqlalchemy.exc import IntegrityError

from hotlap_app import admin
from hotlap_protocol.build import Build
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.job import WORKER_API
from hotlap_protocol.report import Verdict
from tests.app.support import CODE, H100, SOLVE, eventually, failed, passed, refusal

CU = {"add.cu": b"// solve"}
TUNED = {"hotlap.toml": b"[tune.space]\nBLOCK = [1, 2]"}
INLINE = {
    "a.py": b"from torch.utils.cpp_extension import load_inline\nload_inline('a', 'b', cuda_sources='c')"
}
EXPIRE_LEASES = "UPDATE jobs SET lease_expires_at = now() WHERE worker_id IS NOT NULL"


def built(content=b"\x7fELF\0"):
    return Build(artifact=Bundle.of({"solve.so": content}), seconds=2.5, log="add.cu:1: warning: <b>")


def submit(competitor, files=CU, **fields):
    return competitor.submit(files, hardware="H100", **fields)


@pytest.fixture
def site(start_site):
    site = start_site(sweep_seconds=0.1)
    site.publish(solve=SOLVE)
    return site


def test_a_build_comes_before_the_run_on_a_queue_of_its_own(start_site, broker_url):
    site = start_site()
    site.publish(solve=SOLVE)
    browser, ada, gpu, builder = site.browser("ada"), site.competitor(), site.runner(), site.builder()
    with redis.Redis.from_url(broker_url) as broker:
        submission = submit(ada)
        assert broker.brpop("hotlap.build.build-0", 20)
        assert (gpu.claim(), ada.state(submission)["waiting"]) == (None, "Waiting for a free builder.")
        job = builder.claim()
        assert (job.target, job.build, ada.state(submission)["status"]) == (H100, None, "building")
        assert "Compiling for H100" in browser.get(f"/submissions/{submission}").text
        assert builder.tell("report", job, report=passed(1e-9)) == 422
        assert broker.llen("hotlap.run.gpu-0") == 0
        assert [builder.tell("build", job, build=build) for build in (built(), built(b"other"))] == [204, 204]
        assert broker.brpop("hotlap.run.gpu-0", 20)
    assert "warning: &lt;b&gt;" in browser.get(f"/submissions/{submission}").text
    assert builder.claim() is None
    run = gpu.claim()
    assert run.build == built()
    assert gpu.tell("build", run, build=built()) == 422
    assert gpu.tell("report", run, report=passed()) == 204
    assert ada.state(submission)["standing"]["rank"] == 1

    submit(ada, {"a.py": CODE})
    assert (builder.claim(), gpu.claim().build) == (None, None)


def test_a_failed_build_is_the_result_and_reaches_no_gpu(site):
    ada, gpu, builder = site.competitor(), site.runner(languages=["cuda"]), site.builder()
    submission = submit(ada)
    builder.judge(failed(Verdict.COMPILE_ERROR, "add.cu:1: error"))
    assert (ada.state(submission)["report"]["message"], gpu.claim()) == ("add.cu:1: error", None)


def test_a_build_has_the_leases_and_tries_of_a_run(site):
    ada, gpu, late, other = site.competitor(), site.runner(), site.builder("late"), site.builder("other")
    submission = submit(ada)
    first = late.claim()
    site.sql(EXPIRE_LEASES)
    second = eventually(other.claim)
    assert late.tell("build", first, build=built(b"late")) == 409
    assert other.tell("report", second, report=failed(Verdict.SYSTEM_ERROR)) == 204
    assert other.tell("build", other.claim(), build=built()) == 204
    for _ in range(2):
        gpu.judge(failed(Verdict.SYSTEM_ERROR))
    assert gpu.claim().build == built()

    submission = submit(ada, {"other.cu": b"// solve"})
    for builder in (other, late, other):
        builder.judge(failed(Verdict.SYSTEM_ERROR))
    assert "3 attempts" in ada.state(submission)["report"]["message"]


def test_an_artifact_is_reused_only_for_the_same_inputs(site):
    ada, gpu, builder, twin = site.competitor(), site.runner(), site.builder(), site.builder("twin")
    for _ in range(3):
        submit(ada)
    first, second = builder.claim(), twin.claim()
    builder.tell("build", first, build=built())
    twin.tell("build", second, build=built(b"would replace it"))
    assert builder.claim() is None
    submit(site.competitor("bob"), mode="test")
    builds = [job.build for job in iter(gpu.claim, None)]
    assert [(build.artifact, build.reused) for build in builds] == [
        (built().artifact, reused) for reused in (False, True, False, True)
    ]
    with pytest.raises(IntegrityError, match="immutable"):
        site.sql("UPDATE builds SET log = ''")
    admin.revoke_worker(site.database_url, "twin")

    def is_built_anew(builder, files=CU):
        submit(ada, files)
        return (job := builder.claim()) is not None and builder.tell("build", job, build=built()) == 204

    assert is_built_anew(builder, CU | {"hotlap.toml": b"[build]\nnvcc_flags = ['-O1']"})
    site.publish("A new version.", solve=SOLVE)
    assert is_built_anew(builder)
    builder = site.builder(toolchain="second")
    assert is_built_anew(builder)
    assert not is_built_anew(builder)
    site.runner(target=H100.model_copy(update={"architecture": "sm_90a"}))
    assert {job.target.architecture for job in iter(builder.claim, None)} == {"sm_90a"}


def test_old_artifacts_are_forgotten_once_no_job_waits_for_them(start_site):
    site = start_site(sweep_seconds=0.05, build_days=1e-9)
    site.publish(solve=SOLVE)
    ada, gpu, builder = site.competitor(), site.runner(), site.builder()
    submissions = [submit(ada, files) for files in (CU, {"twin.cu": b"// solve"})]
    for job in iter(builder.claim, None):
        builder.tell("build", job, build=built())
    gpu.judge(passed())
    eventually(lambda: site.sql("SELECT count(*) FROM builds") == [(1,)])
    last = gpu.claim()
    assert last.build == built()
    gpu.tell("report", last, report=passed())
    eventually(lambda: not site.sql("SELECT 1 FROM bundle_files WHERE path = 'solve.so'"))
    assert [ada.state(submission)["report"]["verdict"] for submission in submissions] == ["passed"] * 2


def test_with_no_live_builder_that_fits_the_run_worker_compiles(site):
    ada, gpu, bare = site.competitor(), site.runner(languages=["cuda"]), site.runner("bare")
    misfits = [site.builder("old-torch", runtime="another"), site.builder("no-nvcc", languages=["c++"])]
    submit(ada)
    assert [worker.claim() for worker in (*misfits, bare)] == [None] * 3
    assert gpu.claim().build is None

    builder = site.builder()
    submit(ada)
    assert gpu.claim() is None
    builder.post(f"{WORKER_API}/leave").raise_for_status()
    assert gpu.claim().build is None

    assert builder.claim() is None
    submit(ada)
    assert gpu.claim() is None
    site.sql("UPDATE workers SET live_until = now() WHERE name = 'build-0'")
    assert gpu.claim().build is None


def test_what_must_compile_at_the_run_goes_to_a_host_with_the_compiler(site):
    ada, gpu, bare, builder = (
        site.competitor(),
        site.runner(languages=["cuda"]),
        site.runner("bare"),
        site.builder(),
    )
    submit(ada, INLINE)
    builder.tell("build", builder.claim(), build=Build())
    submit(ada, CU | TUNED, mode="tune")
    assert (builder.claim(), bare.claim()) == (None, None)
    assert [job.mode for job in iter(gpu.claim, None)] == ["ranked", "tune"]


def test_a_worker_claims_only_what_it_can_run(site):
    ada, plain, rich = site.competitor(), site.runner("plain"), site.runner("rich", ["numba"])
    needs_it = submit(ada, {"a.py": b"from numba import cuda"})
    prefers_it = submit(ada, {"a.py": b"try:\n    import numba\nexcept ImportError:\n    pass"})
    does_without = submit(ada, {"a.py": b"try:\n    import cupy\nexcept ImportError:\n    pass"})
    cubin = submit(ada, {"a.cubin": b"\x7fELF", "hotlap.toml": b"[launch]\nelements = 'n'"})
    assert [job.submission_id for job in iter(plain.claim, None)] == [does_without, cubin]
    assert [job.submission_id for job in iter(rich.claim, None)] == [needs_it, prefers_it]

    stranded = submit(ada, {"a.py": b"import numba"})
    admin.revoke_worker(site.database_url, "rich")
    assert "No H100 worker has numba" in ada.state(stranded)["waiting"]


def test_what_could_never_be_judged_is_refused_at_once(site):
    browser, ada = site.browser("ada"), site.competitor()
    site.runner(languages=["triton"])
    site.runner("other", languages=["numba"])
    site.builder()
    site.publish(slug="python-only")
    for upload, code, cause in [
        ({"files": {"a.mojo": b"#"}}, "no_capable_worker", "has mojo, which this submission needs"),
        ({"files": {"a.py": b"import cupy"}}, "no_capable_worker", "are: cuda, numba, pytorch, triton."),
        ({"files": {"a.py": b"import numba, triton"}}, "no_capable_worker", "all of these: numba, triton"),
        ({"files": CU | TUNED, "mode": "tune"}, "no_capable_worker", "Tuning compiles where it runs"),
        ({"files": CU, "slug": "python-only"}, "no_native_form", "declares no solve"),
        ({"mode": "tune"}, "nothing_to_tune", "[tune.space]"),
    ]:
        got = refusal(ada.upload(hardware="H100", **upload))
        assert got[:2] == (422, code), got
        assert cause in got[2]
    reply = browser.form(
        "/problems/add/submit", files={"files": ("a.mojo", b"#")}, hardware="H100", mode="test"
    )
    assert (reply.status_code, "No H100 worker has mojo" in reply.text) == (422, True)
    assert site.sql("SELECT count(*) FROM submissions") == [(0,)]


def test_a_result_is_read_only_from_a_known_worker(site):
    for route in ("build", "report"):
        assert refusal(site.api("made-up").post(f"{WORKER_API}/jobs/1/{route}", content=b"{"))[0] == 401
        assert (
            refusal(site.builder().post(f"{WORKER_API}/jobs/1/{route}", content=b"{"))[2]
            == "The body is not valid JSON."
        )
