"""Works out the `[launch]` table of hotlap.toml for one case."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from hotlap_evaluator.languages.base import BareCall, launch_error
from hotlap_evaluator.runner.native import leaves
from hotlap_protocol.config import CONFIG_NAME, ConfigError, Expression, LaunchConfig, Parameters
from hotlap_protocol.config.expressions import evaluate
from hotlap_protocol.signature import Signature


class Scope:
    """The names that `[launch]` can use, and the problem's values in the order that a kernel takes them."""

    def __init__(
        self,
        data: Any,
        numbers: Mapping[str, int | float],
        parameters: Parameters,
        defaults: Mapping[str, object],
        signature: Signature | None,
    ) -> None:
        found = [(name, leaf) for name, leaf in leaves(data) if isinstance(leaf, torch.Tensor | int | float)]
        numbers = {
            **numbers,
            **{name: leaf for name, leaf in found if name and isinstance(leaf, int | float)},
        }
        self._tensors = [leaf for _, leaf in found if isinstance(leaf, torch.Tensor)]
        self._signature = signature
        self._parameters = parameters
        self._in_order: list[tuple[str, object]] = []
        if signature:
            tensors = iter(self._tensors)
            plain = (leaf for name, leaf in found if not name and isinstance(leaf, int | float))
            for each in signature.parameters:
                if each.name in numbers and not each.pointer:
                    self._in_order.append((each.name, numbers[each.name]))
                elif not each.is_stream:
                    value = next(tensors if each.pointer else plain, None)
                    self._in_order += [] if value is None else [(each.name, value)]
            self._in_order += [("", tensor) for tensor in tensors]
        else:
            self._in_order = [*found, *(item for item in numbers.items() if item[0] not in dict(found))]
        named = {name: value for name, value in self._in_order if name}
        self._names: dict[str, object] = {**defaults, **numbers, **named, "data": data, **parameters}
        self._in_any_case = {name.lower(): name for name in numbers}  # a kernel's M is the problem's m

    def call(self, launch: LaunchConfig, argument_names: Sequence[str]) -> BareCall:
        if launch.grid and launch.elements is not None:
            raise launch_error("elements", "it stands in for grid. Remove one of them")

        def grid_for(chosen: Mapping[str, object]) -> tuple[int, ...]:
            return tuple(self._count("grid", size, 1, chosen) for size in launch.grid)

        return BareCall(
            grid=grid_for({}),
            block=tuple(self._count("block", size, 1) for size in launch.block),
            elements=None if launch.elements is None else self._count("elements", launch.elements, 0),
            shared_bytes=self._count("shared_bytes", launch.shared_bytes, 0),
            arguments=self._arguments(launch, argument_names),
            parameters=self._parameters,
            grid_for=grid_for,
            tensors=tuple(self._tensors),
        )

    def outputs(self, launch: LaunchConfig) -> object:
        if launch.returns is not None:
            return self._evaluate("returns", launch.returns)
        places = self._signature.outputs if self._signature else ()
        outputs = [self._tensors[place] for place in places if place < len(self._tensors)] or self._tensors[
            -1:
        ]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _arguments(self, launch: LaunchConfig, names: Sequence[str]) -> tuple[object, ...]:
        """Each takes the value of its name, or else the problem's next value that none has taken by name."""
        keys = [name if name in self._names else self._in_any_case.get(name.lower(), name) for name in names]
        if launch.arguments is None:
            given, spare = [], [value for name, value in self._in_order if name not in keys]
        else:
            given, spare = [self._evaluate("arguments", each) for each in launch.arguments], []
        if not names:
            return (*given, *spare)
        if len(given) > len(names):
            raise launch_error("arguments", f"it lists {len(given)}, and the kernel takes {', '.join(names)}")
        for name in keys[len(given) :]:
            known = name in self._names and not (name == "data" and spare)  # a common name for an input
            if not known and not spare:
                raise launch_error(
                    "arguments",
                    f"nothing is left for the kernel's {name}. Set {name} under [parameters], or list "
                    f"all of {', '.join(names)} in order. The names here are: {', '.join(self._names)}",
                )
            given.append(self._names[name] if known else spare.pop(0))
        return tuple(given)

    def _count(self, key: str, size: Expression, least: int, more: Mapping[str, object] | None = None) -> int:
        value = self._evaluate(key, size, more)
        if type(value) is not int or value < least:
            shown = value if isinstance(value, int | float) else f"a {type(value).__name__}"
            fix = " Divide with // or cdiv" if isinstance(value, float) else ""
            raise launch_error(
                key, f"{size!r} is {shown}, not a whole number from {least} up.{fix}".rstrip(".")
            )
        return value

    def _evaluate(self, key: str, expression: str | float, more: Mapping[str, object] | None = None) -> Any:
        try:
            return evaluate(expression, {**self._names, **(more or {})})
        except ConfigError as error:
            raise launch_error(key, str(error).removeprefix(f"{CONFIG_NAME}: ").rstrip(". ")) from error
