"""Measurements made without either evaluator. Run as a process of its own, it prints them as JSON."""

import json
import statistics
import sys
from pathlib import Path

import torch

from benchmarks.evaluator import SPIN_PROBLEM
from benchmarks.evaluator.submissions.spin import add
from hotlap_evaluator.problems import load_problem


def cupti_seconds(microseconds: int, n: int) -> float:
    """The kernel's median duration by CUPTI, each launch after a clean flush of L2."""
    a, b, out = (torch.randn(n, device="cuda", dtype=torch.float16) for _ in range(3))
    scratch = torch.zeros(
        torch.cuda.get_device_properties(0).L2_cache_size // 2, dtype=torch.int32, device="cuda"
    )
    add(a, b, out, microseconds)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(40):
            scratch.zero_().max()
            add(a, b, out, microseconds)
            torch.cuda.synchronize()
    return (
        statistics.median(event.device_time for event in profile.events() if "spin_and_add" in event.name)
        / 1e6
    )


def memory_of_last_case(folder: Path) -> dict[str, int]:
    """The bytes of the case's tensors, and what the problem's own check needs beyond them."""
    sys.path[:0] = [str(folder), str(folder.parent)]
    import reference

    data = reference.generate_input(**load_problem(folder).manifest.benchmarks[-1].params)
    output = reference.ref_kernel(data).clone()
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    reference.check_implementation(data, output)
    return {
        "case": sum(tensor.nbytes for tensor in data),
        "reference": torch.cuda.max_memory_allocated() - held,
    }


if __name__ == "__main__":
    cupti = [cupti_seconds(**case.params) for case in load_problem(SPIN_PROBLEM).manifest.benchmarks]
    print(json.dumps({"cupti": cupti, "memory": memory_of_last_case(Path(sys.argv[1]))}))
