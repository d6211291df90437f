"""The configurations that meet the restrictions."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from hotlap_protocol.config import CONFIG_NAME, Config, ConfigError, Parameters, describe_parameters
from hotlap_protocol.config.errors import shown
from hotlap_protocol.config.expressions import evaluate, parse

if TYPE_CHECKING:
    from numpy.typing import NDArray

Point = tuple[int, ...]
"""For each parameter, an index into its choices."""
_MET, _UNDEFINED, _BROKEN = range(3)


class Space:
    """Raises `ConfigError` if it is empty. `check` is called often meanwhile, and may raise to give up."""

    def __init__(self, config: Config, check: Callable[[], None] = lambda: None) -> None:
        settings = config.require_tune()
        self.choices = settings.space
        self._values = config.values
        self._restrictions = settings.restrictions
        states = np.full([len(choices) for choices in self.choices.values()], _MET, np.uint8)
        for restriction in self._restrictions:
            np.maximum(states, self._states(restriction, check), out=states)
        # One restriction may guard another, as in B > 0 and A % B == 0.
        if (states == _UNDEFINED).any():
            self._explain(first_point(states == _UNDEFINED))
        self.allowed: NDArray[np.bool_] = states == _MET
        self.size = int(self.allowed.sum())
        if not self.size:
            raise ConfigError(
                f"{CONFIG_NAME}: tune.restrictions: no configuration meets them all. Loosen one, or list "
                "other values."
            )

    def parameters(self, point: Point) -> Parameters:
        return {name: choices[i] for (name, choices), i in zip(self.choices.items(), point, strict=True)}

    def current(self) -> Point | None:
        """The configuration that the submission runs with as it is, if that is one of these."""
        point = []
        for name, choices in self.choices.items():
            typed = [(type(choice), choice) for choice in choices]
            if (value := (type(self._values[name]), self._values[name])) not in typed:
                return None
            point.append(typed.index(value))
        return tuple(point) if self.allowed[tuple(point)] else None

    def _states(self, restriction: str, check: Callable[[], None]) -> "NDArray[np.uint8]":
        """Worked out over only the parameters that it names, in a shape that broadcasts over the rest."""
        formula = parse(restriction)
        value_of = formula.function()
        fixed = {name: self._values[name] for name in formula.names}
        axes = {name: choices for name, choices in self.choices.items() if name in formula.names}
        states = bytearray()
        for values in itertools.product(*axes.values()):
            check()
            try:
                result = value_of(fixed | dict(zip(axes, values, strict=True)))
            except (ArithmeticError, LookupError, TypeError, ValueError):
                result = None
            states.append(_UNDEFINED if not isinstance(result, int) else _MET if result else _BROKEN)
        shape = [len(axes[name]) if name in axes else 1 for name in self.choices]
        return np.frombuffer(states, np.uint8).reshape(shape)

    def _explain(self, point: Point) -> None:
        parameters = self.parameters(point)
        for index, restriction in enumerate(self._restrictions):
            try:
                if isinstance(evaluate(restriction, self._values | parameters), int):
                    continue
                cause = "it is neither true nor false. Write one comparison, or join several with `and`"
            except ConfigError as error:
                cause = f"{error.__cause__}. Correct it, or add a restriction that rules these values out"
            raise ConfigError(
                f"{CONFIG_NAME}: tune.restrictions[{index}]: {shown(restriction)}: "
                f"with {describe_parameters(parameters)}, {cause}."
            )


def first_point(scores: "NDArray[np.generic]") -> Point:
    """Where `scores` is greatest. Of equals, the first in the file's order."""
    return tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))
