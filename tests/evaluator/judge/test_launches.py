"""On a GPU, labels and the rules for languages follow what a call launched."""

import pytest

from hotlap_evaluator.compilers.search_paths import has_tool
from hotlap_evaluator.exchange.profiles import Origin, Timeline, Work
from hotlap_evaluator.inspection.reference import with_changes
from hotlap_evaluator.judge.launches import Launches
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.support import small_vectoradd

ORIGINS = {"mine": Origin("triton", True), "_Z4gemmPf": Origin("pytorch", False)}
TRITON = """import torch, triton, triton.language as tl
@triton.jit
def add(a, b, out, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)
def launch(a, b, out, n):
    add[(triton.cdiv(n, 1024),)](a, b, out, n)
def custom_kernel(data):
    a, b, out = data
    {body}
    return out
"""
IN_TRITON = "launch(a, b, out, len(a))"
IN_TORCH = "torch.add(a, b, out=out)"
KERNEL = """extern "C" __global__ void add(const float* a, const float* b, float* out, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = a[i] + b[i];
}"""
CALL = """
def custom_kernel(data):
    a, b, out = data
    grid = (len(a) // 256 + 1, 1, 1)
    {}
    return out
"""
GRAPH = """
def prepare(data):
    custom(data)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        custom(data)
    return graph, data[2]
custom, custom_kernel = custom_kernel, lambda made: made[0].replay() or made[1]
"""
SUBMISSIONS = {
    "unused import": (TRITON.format(body=IN_TORCH), "pytorch", 0),
    "triton": (TRITON.format(body=IN_TRITON), "triton", 1),
    "triton's launcher": (
        TRITON.format(
            body="add.warmup(a, b, out, len(a), grid=(1,))[len(a) // 1024 + 1, 1, 1](*data, len(a))"
        ),
        "triton",
        1,
    ),
    "graph": (TRITON.format(body=IN_TRITON) + GRAPH, "triton", 1),
    "compiled": (
        "import torch, triton\ncustom_kernel = torch.compile(lambda d: d[0] + d[1])",
        "torch.compile",
        0,
    ),
    "nvrtc": (
        f"import torch\nadd = getattr(torch.cuda, '_compile' + '_kernel')({KERNEL!r}, 'add')"
        + CALL.format("add(grid, (256, 1, 1), [a, b, out, len(a)])"),
        "cuda",
        1,
    ),
    "cupy": (
        f"import cupy\nadd = cupy.RawKernel({KERNEL!r}, 'add')"
        + CALL.format("add(grid, (256,), (a.data_ptr(), b.data_ptr(), out.data_ptr(), cupy.int32(len(a))))"),
        "cupy",
        1,
    ),
}


def launches(*work):
    return Launches(ORIGINS, Timeline(names=tuple(ORIGINS), work=work))


def test_time_beside_a_librarys_kernel_is_not_the_competitors():
    mine, theirs = Work(0, 100, "kernel", 1, 0), Work(20, 80, "kernel", 2, 1)
    both = launches(mine, mine, theirs, Work(200, 300, "copy", 1))
    assert (both.own_share(), both.languages()) == (pytest.approx(0.2), ("triton",))
    rows = [(row.name, row.launches, row.own, row.memory) for row in both.kernels({"mine": (10, 70)})]
    assert rows == [("mine", 2, True, 0.7), ("copy", 1, False, None), ("gemm(float*)", 1, False, None)]
    assert (launches(mine).own_share(), launches().own_share()) == (1, None)


def test_a_kernel_that_the_runner_leaves_out_is_a_librarys():
    hidden = Launches(ORIGINS, Timeline(names=("other",), work=(Work(0, 9, "kernel", 1, 0),)))
    assert (hidden.own_share(), hidden.languages()) == (0, ("pytorch",))


@pytest.mark.parametrize("name", SUBMISSIONS)
def test_the_label_and_the_share(name, gpu, judge):
    code, language, share = SUBMISSIONS[name]
    pytest.importorskip("cupy" if name == "cupy" else "triton")
    report = judge(code, small_vectoradd([4096]), Mode.BENCHMARK)
    assert report.verdict is Verdict.PASSED, report.log or report.message
    assert (report.languages, report.cases[-1].own_share) == ((language,), share)
    assert report.cases[-1].timing.timed_by == "replay"
    assert bool(report.code) == (language != "pytorch")


@pytest.mark.skipif(not has_tool("nvcc"), reason="needs nvcc")
def test_a_built_kernel_is_the_competitors_and_is_listed_once(gpu, judge):
    solve = """
extern "C" void solve(const float* a, const float* b, float* out, long n, void* stream) {
  add<<<n / 256 + 1, 256, 0, (cudaStream_t)stream>>>(a, b, out, n);
}"""
    report = judge({"a.cu": KERNEL + solve, "unused.cpp": ""}, small_vectoradd([4096]), Mode.BENCHMARK)
    assert (report.languages, report.cases[-1].own_share) == (("cuda",), 1), report.message
    assert [download.name for download in report.downloads] == ["code/add.ptx", "code/add.sass"]


def test_an_import_does_not_meet_the_rule_for_languages(gpu, judge):
    problem = with_changes(small_vectoradd(), languages=("triton",))
    report = judge(TRITON.format(body=IN_TORCH), problem, Mode.TEST)
    assert (report.verdict, report.languages) == (Verdict.RULE_VIOLATION, ("pytorch",))
    assert report.message.endswith("allows only triton, and this call uses pytorch.")
    assert (
        judge(TRITON.format(body=f"out.zero_(); {IN_TRITON}"), problem, Mode.TEST).verdict is Verdict.PASSED
    )


@pytest.mark.parametrize(("read", "timed_by"), [("", "replay"), ("; out[0].item()", "live")])
def test_a_token_kernel_does_not_meet_the_least_share(read, timed_by, gpu, judge):
    problem = with_changes(small_vectoradd([1 << 24]), languages=("triton",), least_own_share=0.8)
    token = judge(TRITON.format(body=f"launch(a, b, out, 1); {IN_TORCH}{read}"), problem)
    assert (token.verdict, token.score) == (Verdict.RULE_VIOLATION, None)
    assert "asks for 80% of the GPU's time in your own kernels" in token.message
    assert 0 < token.cases[-1].own_share < 0.2
    honest = judge(TRITON.format(body=IN_TRITON + read), problem)
    assert (honest.verdict, honest.cases[1].timing.timed_by) == (Verdict.PASSED, timed_by), honest.message


@pytest.mark.parametrize(
    ("body", "verdict"),
    [("launch(a, a, out, len(a))", "wrong_answer"), ("add[(1 << 20,)](a, b, out, 1 << 30)", "runtime_error")],
)
def test_a_kernel_that_fails_is_listed_too(body, verdict, gpu, judge):
    report = judge(TRITON.format(body=body), mode=Mode.TEST)
    assert (report.verdict, [kernel.name for kernel in report.code]) == (verdict, ["add"]), report.message
    assert [download.name for download in report.downloads] == ["code/add.ptx", "code/add.sass"]
    assert report.cases[-1].seed
