"""Optuna's sampler, for a space that is too large to try in full."""

import math

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from hotlap_evaluator.tuning.space import Point, Space, first_point

_SEED = 0
_RANDOM_TRIALS = 8


class OptunaSampler:
    """Optuna sees a number by its rank among the choices, as sizes tend to double. The rest has no order."""

    def __init__(self, space: Space) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=_SEED, n_startup_trials=_RANDOM_TRIALS)
        self._study = optuna.create_study(sampler=sampler, direction="minimize")
        self._distributions: dict[str, BaseDistribution] = {}
        self._ranks: dict[str, NDArray[np.intp]] = {}
        for name, choices in space.choices.items():
            if all(type(choice) in (int, float) for choice in choices):
                self._distributions[name] = IntDistribution(0, len(choices) - 1)
                self._ranks[name] = np.array(choices, float).argsort(kind="stable").argsort()
            else:
                self._distributions[name] = CategoricalDistribution(tuple(range(len(choices))))
                self._ranks[name] = np.arange(len(choices))

    def suggest(self, untried: NDArray[np.bool_]) -> Point:
        """The untried configuration nearest to Optuna's wish, which may be ruled out or a repeat."""
        trial = self._study.ask(self._distributions)
        self._study.tell(trial, state=optuna.trial.TrialState.FAIL)  # it learns from what really runs
        distances = np.where(untried, 0.0, math.inf)
        for axis, (name, ranks) in enumerate(self._ranks.items()):
            steps = np.abs(ranks - trial.params[name])
            ordered = isinstance(self._distributions[name], IntDistribution)
            shape = [-1 if other == axis else 1 for other in range(untried.ndim)]
            distances += (steps / len(ranks) if ordered else steps > 0).reshape(shape)
        return first_point(-distances)

    def learn(self, point: Point, score: float | None) -> None:
        ranks = {name: int(ranks[i]) for (name, ranks), i in zip(self._ranks.items(), point, strict=True)}
        self._study.add_trial(
            optuna.trial.create_trial(
                params=ranks, distributions=self._distributions, value=score or math.inf
            )
        )
