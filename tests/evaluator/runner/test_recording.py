"""The parts of a recording that need no GPU."""

import subprocess

import pytest
from pydantic import ValidationError

from hotlap_evaluator.exchange.recording import Recording
from hotlap_evaluator.runner.recording.elf import variable_names
from hotlap_evaluator.runner.recording.order import LEGACY_STREAM, Order
from tests.evaluator.building import needs_nvcc

BLOCKING, FREE, OTHER, EVENT = 10, 20, 30, 7


@pytest.fixture
def order():
    return Order(lambda stream: stream == BLOCKING)


def launch(order, stream):
    """The steps that a new one on `stream` waits for."""
    done, after = order.add(order.pending(stream))
    order.advance(stream, [done])
    return after


def test_a_stream_is_a_chain_and_streams_are_independent(order):
    assert [launch(order, stream) for stream in (FREE, FREE, OTHER, FREE)] == [(), (0,), (), (1,)]


def test_the_default_stream_takes_turns_only_with_blocking_streams(order):
    streams = (BLOCKING, FREE, LEGACY_STREAM, BLOCKING, FREE)
    assert [launch(order, stream) for stream in streams] == [(), (), (0,), (2,), (1,)]


def test_an_event_stands_for_what_came_before_it(order):
    launch(order, FREE)
    order.record_event(EVENT, FREE)
    launch(order, FREE)
    launch(order, OTHER)
    order.wait_for_event(OTHER, EVENT)
    assert launch(order, OTHER) == (0, 2)


def test_what_the_host_waited_for_comes_before_all_later_work(order):
    launch(order, FREE)
    launch(order, OTHER)
    order.host_waits_for_stream(FREE)
    assert launch(order, BLOCKING) == (0,)
    order.host_waits_for_all()
    assert launch(order, FREE) == (1, 2)


@needs_nvcc
def test_a_cubins_variables_without_those_that_the_loader_fills(tmp_path):
    (tmp_path / "k.cu").write_text("""
        __device__ int calls;
        __constant__ float scale[4] = {1, 2, 3, 4};
        __device__ int* pointer = &calls;
        __global__ void k(float* out) { *out = scale[calls++ & 3] + *pointer; printf("text"); }
    """)
    command = ["nvcc", "-arch=sm_90", "-cubin", "-include", "cstdio", "k.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert sorted(variable_names((tmp_path / "k.cubin").read_bytes())) == ["calls", "scale"]


LAUNCH = {
    "type": "launch",
    "kernel": 0,
    "grid": (1, 1, 1),
    "block": (1, 1, 1),
    "shared_bytes": 0,
    "arguments": b"",
}
KERNEL = {"cubin": 0, "name": "k", "attributes": {}}
SOUND = {"cubins": [64], "kernels": [KERNEL], "steps": [{"action": LAUNCH, "after": ()}]}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"cubins": []}, "a cubin is missing"),
        ({"cubins": [1 << 31]}, "it is too large"),
        ({"kernels": []}, "a kernel is missing"),
        ({"kernels": [KERNEL | {"attributes": {0: 1}}]}, "an attribute is unknown"),
        ({"steps": [{"action": LAUNCH, "after": [0]}]}, "a step waits for a later one"),
        (
            {"steps": [{"action": LAUNCH | {"attributes": {7: (1, 1, 1)}}, "after": []}]},
            "attribute is unknown",
        ),
        ({"variables": [{"cubin": 0, "name": "v", "range": (0, 8), "content": b"1"}]}, "another size"),
    ],
)
def test_an_inconsistent_recording_is_refused(change, fault):
    sound = SOUND | {"variables": [], "saved": [], "scratch": []}
    assert len(Recording.model_validate(sound).steps) == 1
    with pytest.raises(ValidationError, match=fault):
        Recording.model_validate(sound | change)
