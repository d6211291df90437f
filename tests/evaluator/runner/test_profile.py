"""Profile mode reports the launches of a checked call, as the driver saw them."""

import json
import shutil
import subprocess

import pytest

from hotlap_evaluator.problems import load_problem
from hotlap_protocol.report import Mode, Verdict
from tests.evaluator.support import PROBLEMS, small_vectoradd, source

COMPILED = """
import torch

@torch.compile(dynamic=False)
def custom_kernel(data):
    return (data[0] @ data[1]).relu()
"""


def downloads(report):
    return {download.name: download.text for download in report.downloads}


def test_each_timed_case_gets_a_trace_and_nothing_is_scored(evaluator, judge):
    report = judge(source("honest/new_tensor"), small_vectoradd([4096, 8192], secret=[33]), Mode.PROFILE)
    assert (report.verdict, report.score) == (Verdict.PASSED, None), report.message
    assert [case.kind for case in report.cases] == ["test", "benchmark", "benchmark"]
    for name in ("trace-1.json", "trace-2.json"):
        events = json.loads(downloads(report)[name])["traceEvents"]
        assert [event["name"] for event in events].count("aten::add") == 1
    on_gpu = evaluator.device.kind == "cuda"
    assert [len(case.launches) for case in report.cases] == [0, on_gpu, on_gpu]  # none of the harness's own


def test_the_profiled_call_is_checked(judge):
    wrong_when_watched = """
import torch

def custom_kernel(data):
    return data[0] + data[1] + torch.autograd._profiler_enabled()
"""
    report = judge(wrong_when_watched, mode=Mode.PROFILE)
    assert (report.verdict, report.cases[-1].kind, report.downloads) == (
        Verdict.WRONG_ANSWER,
        "benchmark",
        (),
    )


def test_an_autotuned_triton_matmul(gpu, judge):
    report = judge(source("profiled/autotuned_matmul"), load_problem(PROBLEMS / "matmul_relu"), Mode.PROFILE)
    assert report.verdict is Verdict.PASSED, report.message
    told = dict(
        json.loads(line) for line in report.log.splitlines() if line.startswith("[") and "grid" in line
    )
    for case in report.cases:
        (launch,) = case.launches
        assert (launch.name, launch.kind) == ("matmul", "kernel")
        assert launch.model_dump(mode="json").items() >= told[case.params["m"]].items()
        assert 1e-6 < launch.seconds < 1e-3
    files = downloads(report)
    variants = {(launch["block"][0], launch["shared_bytes"]) for launch in told.values()}
    for suffix, mark in ((".ptx", ".entry matmul"), (".sass", "MMA")):
        listings = [text for name, text in files.items() if name.endswith(suffix)]
        assert len(variants) <= len(listings) <= 2 * len(variants), list(files)
        assert all(mark in text for text in listings)
    if shutil.which("ncu"):
        assert "Registers Per Thread" in files.get("nsight-compute.txt", ""), report.notes


def test_a_compiled_matmul(gpu, judge):
    report = judge(COMPILED, load_problem(PROBLEMS / "matmul_relu"), Mode.PROFILE)
    assert report.verdict is Verdict.PASSED, report.message
    for case in report.cases:
        product, relu = (launch for launch in case.launches if launch.kind == "kernel")
        assert relu.name.startswith("triton_poi_fused")
        assert not product.name.startswith("triton_poi")
        assert product.registers > relu.registers > 0
        assert f".entry {relu.name}" in "".join(downloads(report).values())
    assert report.cases[0].launches[-1].grid != report.cases[1].launches[-1].grid


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
def test_listings_come_from_a_binary_behind_a_cache_header(tmp_path):
    from hotlap_evaluator.runner.profiling.assembly import listings_of

    (tmp_path / "fill.cu").write_text('extern "C" __global__ void fill(int* out) { *out = 7; }')
    subprocess.run(["nvcc", "-cubin", "-arch=sm_90", "fill.cu"], cwd=tmp_path, check=True)
    cached = tmp_path / "cached.cubin"
    cached.write_bytes(b"0" * 40 + (tmp_path / "fill.cubin").read_bytes())
    ((name, text),) = listings_of(cached, "cached.cubin")
    assert name == "cached.sass"
    assert "Function : fill" in text
    assert "STG" in text
