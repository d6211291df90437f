"""`hotlap build` gives PTX, SASS, registers and spills with no GPU."""

import json

import pytest
from click.testing import CliRunner

from hotlap_cli.compete.build import command
from hotlap_evaluator.compilers.search_paths import has_tool
from hotlap_evaluator.exchange.profiles import MAX_LISTING_BYTES, Listing
from hotlap_evaluator.profiling import assembly
from hotlap_evaluator.runner.profiling import listing
from hotlap_protocol.report import Download

SPILLING = """
template <int N> __global__ void __launch_bounds__(1024, 2) reverse(const float* a, float* out) {
  float held[N];
  for (int i = 0; i < N; i++) held[i] = a[i * threadIdx.x];
  __syncthreads();
  for (int i = 0; i < N; i++) out[i * threadIdx.x] = held[N - 1 - i];
}
extern "C" void solve(const float* a, const float* b, float* out, long n, void* stream) {
  reverse<1><<<1, 1>>>(a, out);
  reverse<64><<<1, 1>>>(a, out);
}
"""
TRITON = """
import torch, triton, triton.language as tl

@triton.jit
def total(a, b):
    return a + b

@triton.autotune([triton.Config({"BLOCK": size}) for size in (512, 4096)], key=["n"])
@triton.jit
def add(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, total(tl.load(a + i, i < n), tl.load(b + i, i < n)), i < n)

def custom_kernel(data):
    assert data[0].is_cuda
    out = torch.empty(len(data[0]), device="cuda")
    add[lambda meta: (triton.cdiv(len(out), meta["BLOCK"]),)](*data[:2], out, len(out))
    return out
"""


@pytest.fixture
def build(tmp_path, bwrap):
    def run(name, code, *options):
        (tmp_path / name).write_text(code)
        arguments = ["vectoradd", tmp_path / name, "--cache", tmp_path / "cache", *options]
        return CliRunner().invoke(command, list(map(str, arguments)))

    return run


@pytest.mark.skipif(not has_tool("nvcc"), reason="needs nvcc")
def test_cuda_that_is_wrong_and_spills(build, tmp_path):
    result = build("a.cu", SPILLING, "--arch", "8.0", "--save", tmp_path / "out", "--json")
    assert result.exit_code == 0, result.output
    code = {kernel["name"]: kernel for kernel in json.loads(result.stdout)["code"]}
    small, large = (code[f"void reverse<{n}>(float const*, float*)"] for n in (1, 64))
    assert (small["spill_bytes"], large["registers"], large["spill_bytes"] > 100) == (0, 32, True)
    assert ".target sm_80" in (tmp_path / "out/code/reverse.ptx").read_text()
    assert "STL" in (tmp_path / "out/code/reverse.sass").read_text()
    refused = build("a.cu", SPILLING.replace("held[i] =", "lost[i] ="))
    assert (refused.exit_code, '"lost" is undefined' in refused.output) == (1, True)


def test_each_variant_of_a_triton_kernel(build, tmp_path):
    result = build("a.py", TRITON, "--save", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert "It compiles for sm_90. Nothing was checked." in result.output
    assert "Registers  Spilled bytes" in result.output
    files = {path.name: path.read_text() for path in (tmp_path / "out/code").iterdir()}
    assert sorted(files) == ["add-2.ptx", "add-2.sass", "add.ptx", "add.sass"]
    assert "LDG.E.128" in files["add.sass"]  # as for the timed case, whose size allows it


def test_what_has_no_kernel_and_what_is_no_architecture(build):
    assert "No kernel was compiled" in build("a.py", "custom_kernel = sum").output
    result = build("a.py", "from cuda.bindings import nvrtc")
    assert (result.exit_code, "No kernel could be compiled here. NVRTC" in result.output) == (1, True)
    result = build("a.py", "custom_kernel = sum", "--arch", "H100")
    assert (result.exit_code, "an H100 sm_90" in result.output) == (2, True)


def test_listings_beyond_their_room_are_left_out_with_a_note():
    half = Listing(downloads=(Download.of("code/a.sass", "x" * (MAX_LISTING_BYTES // 2)),))
    whole = assembly.joined([half] * 3)
    assert [download.name for download in whole.downloads] == ["code/a.sass", "code/a-2.sass"]
    assert "left out" in whole.notes[0]


def test_a_disassembler_that_hangs_costs_only_the_listing(tmp_path, monkeypatch):
    (program := tmp_path / "cuobjdump").write_text("#!/bin/sh\nexec sleep 60\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(assembly, "_DUMP_SECONDS", 0.1)
    monkeypatch.setattr(listing, "JIT_FOLDER", tmp_path)
    monkeypatch.setattr(listing, "_KEPT", tmp_path / "kept")
    (tmp_path / "kernel.cubin").touch()
    notes = listing.list_code(None, None).notes
    assert notes == ("Some PTX or SASS is left out, as listing it failed with TimeoutExpired.",)
    program.write_text("#!/bin/sh\n")
    monkeypatch.setattr(assembly, "_DUMP_SECONDS", 20)
    assert listing.list_code(None, None).notes == ()
