"""Views of a problem's tensors in each language's own type."""

import copy
import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from hotlap_evaluator.compilers.context import CompileContext
from hotlap_evaluator.languages import Language, adapters, languages_of


def native(data: Any, language: str | None = None) -> Any:
    """`data` with each tensor replaced by `language`'s view of the same memory. Call it in `prepare`.

    It looks inside tuples, lists, dicts and dataclasses. The default language is the submission's.
    """
    if language is None:
        return _convert(data, _own_language().native)
    if language not in adapters():
        raise ValueError(f"There is no language {language!r}. There are: {', '.join(sorted(adapters()))}.")
    return _convert(data, adapters()[language].native)


@cache
def _own_language() -> Language:
    context = CompileContext.current()
    languages = languages_of(context.submission, context.target.device)
    choices = [language for language in languages if type(language).native is not Language.native]
    if len(choices) > 1:
        names = [language.name for language in choices]
        raise ValueError(
            f"This submission uses {' and '.join(names)}. Name one: hotlap.native(data, {names[0]!r})."
        )
    return choices[0] if choices else adapters()["pytorch"]


def _convert(value: Any, view: Callable[[torch.Tensor], Any]) -> Any:
    if isinstance(value, torch.Tensor):
        return view(value.detach() if value.requires_grad else value)
    if isinstance(value, tuple | list):
        items = [_convert(item, view) for item in value]
        return getattr(value, "_make", type(value))(items)
    if isinstance(value, dict):
        converted = copy.copy(value)
        converted.update({key: _convert(item, view) for key, item in value.items()})
        return converted
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        instance = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(instance, field.name, _convert(getattr(value, field.name), view))
        return instance
    return value
