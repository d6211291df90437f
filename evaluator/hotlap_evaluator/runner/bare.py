"""Runs a kernel that has no wrapper, as `[launch]` in hotlap.toml describes."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

from hotlap_evaluator.compilers.context import CompileContext
from hotlap_evaluator.compilers.failures import SubmissionError
from hotlap_evaluator.languages import Language, detect_languages, languages_of
from hotlap_evaluator.languages.base import BareCall, launch_error
from hotlap_evaluator.runner.bare_call import Scope
from hotlap_evaluator.runner.entry_points import Submission
from hotlap_protocol.config import ConfigError, LaunchConfig
from hotlap_protocol.signature import parse_signature


@dataclass(frozen=True)
class _Kernel:
    argument_names: Sequence[str]
    bind: Callable[[BareCall], Callable[[], object]]
    defaults: Mapping[str, object] = field(default_factory=dict)
    returns_outputs: bool = False


def bare_submission(module: ModuleType | None, context: CompileContext, solve: str | None) -> Submission:
    """The module may define `prepare`, to make outputs say. `data` is then its result."""
    launch = context.config.launch or LaunchConfig()
    signature = parse_signature(solve) if solve else None
    own_prepare = getattr(module, "prepare", lambda data: data)
    try:
        kernel = _find_kernel(module, context, launch)
    except ConfigError as error:
        raise SubmissionError("compile_error", str(error)) from error

    def prepare(data: Any, numbers: Mapping[str, int | float]) -> Callable[[], object]:
        try:
            scope = Scope(own_prepare(data), numbers, context.config.values, kernel.defaults, signature)
            outputs = scope.outputs(launch)
            run = kernel.bind(scope.call(launch, kernel.argument_names))
        except ConfigError as error:
            raise SubmissionError("compile_error", str(error)) from error
        own_outputs = kernel.returns_outputs and launch.returns is None

        def call() -> object:
            returned = run()
            return returned if own_outputs and returned is not None else outputs

        return call

    return Submission(lambda call: call(), prepare)


def _find_kernel(module: ModuleType | None, context: CompileContext, launch: LaunchConfig) -> _Kernel:
    found = _python_kernels(module, context) if module else {}
    beside_cuda = "cuda" in detect_languages(context.submission)
    if module is None or (beside_cuda and (launch.kernel not in found if launch.kernel else not found)):
        bare_cuda = importlib.import_module("hotlap.launcher.bare")
        function = bare_cuda.find_kernel(context)
        return _Kernel(bare_cuda.argument_names(function), partial(bare_cuda.bind, function))
    if launch.types:
        raise launch_error("types", "only a C++ template takes types. Remove the key")
    if not found:
        raise launch_error(
            "kernel",
            f"{context.submission.entry} has no kernel at its top level. "
            "Define one with its language's decorator, or define custom_kernel(data)",
        )
    if launch.kernel is None and len({id(kernel) for _, kernel in found.values()}) > 1:
        example = f'kernel = "{list(found)[-1]}"'
        raise launch_error("kernel", f"there are several: {', '.join(found)}. Name one, such as {example}")
    name = launch.kernel or next(iter(found))
    if name not in found:
        raise launch_error("kernel", f"there is no kernel {name!r}. Name one of: {', '.join(found)}")
    language, kernel = found[name]
    return _Kernel(
        language.argument_names(kernel) or (),
        partial(language.bind, kernel),
        language.defaults(kernel),
        language.returns_outputs,
    )


def _python_kernels(module: ModuleType, context: CompileContext) -> dict[str, tuple[Language, object]]:
    languages = languages_of(context.submission, context.target.device)
    return {
        name: (language, value)
        for name, value in vars(module).items()
        for language in languages
        if name != "prepare" and language.argument_names(value) is not None
    }
