"""Chooses which configurations to try next."""

from typing import TYPE_CHECKING

from hotlap_evaluator.tuning.space import Point, Space, first_point

if TYPE_CHECKING:
    from hotlap_evaluator.tuning.optuna_sampler import OptunaSampler

EXHAUSTIVE = "exhaustive"
GUIDED = "Optuna TPE"


class Search:
    """Starts from the submission's own values, and offers no configuration twice."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._untried = space.allowed.copy()
        self._start = space.current()
        self._scores: dict[Point, float | None] = {}
        self._sampler: OptunaSampler | None = None
        self.left = space.size

    @property
    def name(self) -> str:
        return EXHAUSTIVE if self._sampler is None else GUIDED

    def take(self, count: int, affordable: float) -> list[Point]:
        """Up to `count` configurations, when there is time for about `affordable` more in all."""
        guided = self.left > affordable
        points = []
        for _ in range(min(count, self.left)):
            if self._start is not None:
                point, self._start = self._start, None
            else:
                point = self._consult().suggest(self._untried) if guided else first_point(self._untried)
            self._untried[point] = False
            self.left -= 1
            points.append(point)
        return points

    def tell(self, point: Point, score: float | None) -> None:
        self._scores[point] = score
        if self._sampler is not None:
            self._sampler.learn(point, score)

    def _consult(self) -> "OptunaSampler":
        if self._sampler is None:
            from hotlap_evaluator.tuning.optuna_sampler import OptunaSampler  # most spaces never need Optuna

            self._sampler = OptunaSampler(self._space)
            for point, score in self._scores.items():
                self._sampler.learn(point, score)
        return self._sampler
