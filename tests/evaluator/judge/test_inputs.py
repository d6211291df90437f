"""Where the judge's inputs come from."""

import os
import random
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hotlap_evaluator.judge.batches import BatchSize
from hotlap_evaluator.judge.inputs import InputSource
from hotlap_protocol.problem import Case

CASE = Case(params={"seed": 5})
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def source_of(generate):
    inputs = InputSource(
        SimpleNamespace(generate=lambda case, seed: generate(seed), moves_inputs=False), "cpu"
    )
    inputs.fit_to(CASE)
    return inputs


DRAWS = {
    "torch's default": lambda seed: torch.rand(256),
    "torch, seeded again": lambda seed: (torch.manual_seed(seed), torch.rand(256))[1],
    "a torch generator": lambda seed: torch.rand(256, generator=torch.Generator().manual_seed(seed)),
    "a NumPy generator": lambda seed: torch.tensor(np.random.default_rng(seed).random(256, np.float32)),
    "NumPy's default": lambda seed: torch.tensor(np.random.rand(256), dtype=torch.float32),
    "a bit generator": lambda seed: torch.tensor(
        np.random.Generator(np.random.PCG64(seed)).random(256)
    ).float(),
    "NumPy's legacy generator": lambda seed: torch.tensor(np.random.RandomState(seed).rand(256)).float(),
    "Python's": lambda seed: torch.tensor(random.Random(seed).sample(range(999), 256)) / 999,
}


@pytest.mark.parametrize("draw", DRAWS)
def test_a_narrow_seed_does_not_tell_the_inputs(draw):
    seeds = []

    def flattened_by_large_seeds(seed):
        seeds.append(seed)
        return DRAWS[draw](seed) + seed

    inputs = source_of(flattened_by_large_seeds)
    data = inputs.fresh(CASE)
    seed = seeds[-1]
    assert (seed < 1 << 16, len(data.unique()) > 64) == (True, True)
    assert not torch.equal(data, inputs.generate(CASE, seed))
    assert torch.equal(data, inputs.again(CASE))


def threads_and_inputs(draw):
    threads = []

    def slow(seed):
        threads.append(threading.get_ident())
        time.sleep(0.03)
        return draw(seed)

    inputs, before = source_of(slow), threading.active_count()
    made = [inputs.fresh(CASE, ahead=True).clone() for _ in range(5)]
    assert threading.active_count() == before
    assert len({tuple(data.tolist()) for data in made}) == 5
    assert torch.equal(made[-1], inputs.again(CASE))
    return set(threads)


@needs_two_cores
@pytest.mark.parametrize("draw", ["a torch generator", "a NumPy generator"])
def test_slow_inputs_are_made_side_by_side(draw):
    assert len(threads_and_inputs(DRAWS[draw])) > 2


@pytest.mark.parametrize("draw", ["torch's default", "torch, seeded again", "NumPy's default"])
def test_not_if_they_come_from_a_shared_generator(draw):
    assert len(threads_and_inputs(DRAWS[draw])) == 1


def test_a_generator_that_reuses_its_buffer_gives_no_inputs_twice():
    buffer = torch.zeros(256)
    threads_and_inputs(lambda seed: buffer.copy_(DRAWS["a torch generator"](seed)))


@pytest.mark.parametrize(
    ("seconds", "sizes"),
    [
        (lambda count: 1, [1, 2, 4, 8, 8]),
        (lambda count: count, [1, 2, 1, 1, 1]),
        (lambda count: 0.001, [1] * 5),
    ],
)
def test_a_batch_grows_while_that_pays(seconds, sizes):
    batch, seen = BatchSize(), []
    batch.most = 8
    for _ in sizes:
        seen.append(batch.next())
        batch.note(seen[-1], seconds(seen[-1]))
    assert seen == sizes
