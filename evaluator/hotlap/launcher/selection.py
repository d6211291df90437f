"""Picks a kernel by name and element types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hotlap.launcher.cxx import last_name
from hotlap.launcher.elements import BY_NAME, Element, shown
from hotlap.launcher.modules import INSTANCE_FILE, Module, module_of
from hotlap.launcher.signatures import Signature
from hotlap_evaluator.compilers.context import CompileContext, CompilerError

_MOST_LISTED = 20
_NUMBER = re.compile(r"(?:\([\w ]+\))?(-?\d+)[ul]*")
_SAME = {"true": "1", "false": "0"}


class KernelError(CompilerError):
    """No kernel fits, or several do. The text lists what there is."""

    @property
    def first_error(self) -> str:
        return str(self)


@dataclass(frozen=True)
class _Type:
    key: str
    """Equal for all spellings of a type or a number."""
    cxx: str


def select(
    module: Module, name: str, types: Sequence[object], context: CompileContext
) -> tuple[Module, Signature]:
    """A template that the file does not instantiate with `types` is compiled into a module of its own."""
    wanted = [_type(each, context) for each in types]
    keys = [each.key for each in wanted]
    asked = f"{name} for {', '.join(keys)}" if keys else name
    candidates = named(module, name)
    found = _fitting(candidates, keys)
    reason = ""
    if not found and _may_be_template(module, name, bool(types)):
        qualified = {kernel.name for kernel in candidates if kernel.template_arguments is not None}
        instance = (
            f"{qualified.pop() if len(qualified) == 1 else name}<{', '.join(each.cxx for each in wanted)}>"
        )
        try:
            module = module_of(module.source, context, instance)
        except CompilerError as error:
            if not error.first_error.startswith(INSTANCE_FILE):
                raise
            plain = any(kernel.template_arguments is None for kernel in candidates)
            if last_name(name) in module.contents.declared and not plain:
                reason = f" {instance} does not compile: give the template's namespace and all its types."
        else:
            found = _instances(named(module, name), candidates, keys)
    if len(found) == 1:
        return module, found[0]
    if found:
        raise KernelError(
            f"{module.source.name} has several kernels {asked}. Give the types of one of: {_listed(found)}."
        )
    raise KernelError(
        f"{module.source.name} has no kernel {asked}. It has: {inventory(module, name)}.{reason}"
    )


def named(module: Module, name: str) -> list[Signature]:
    kernels = module.contents.kernels
    exact = [kernel for kernel in kernels if name in (kernel.name, kernel.title, kernel.symbol)]
    return exact or [kernel for kernel in kernels if kernel.name.endswith(f"::{name}")]


def inventory(module: Module, first: str = "") -> str:
    kernels = sorted(module.contents.kernels, key=lambda kernel: last_name(kernel.name) != last_name(first))
    compiled = {last_name(kernel.name) for kernel in kernels}
    templates = [f"the template {name}" for name in module.contents.declared if name not in compiled]
    return _listed([*kernels, *templates])


def _listed(things: Sequence[object]) -> str:
    more = [f"{len(things) - _MOST_LISTED} more"] if len(things) > _MOST_LISTED else []
    return "; ".join([*map(str, things[:_MOST_LISTED]), *more]) or "none"


def _may_be_template(module: Module, name: str, has_types: bool) -> bool:
    if module.source.suffix.lower() != ".cu" or not re.fullmatch(r"\w+(?:::\w+)*", name):
        return False
    return has_types or last_name(name) in module.contents.declared


def _fitting(candidates: list[Signature], keys: list[str]) -> list[Signature]:
    if not keys:
        return [kernel for kernel in candidates if kernel.template_arguments is None] or candidates
    ranks = [
        (rank, kernel) for kernel in candidates for rank, own in enumerate(_types_of(kernel)) if own == keys
    ]
    best = min((rank for rank, _ in ranks), default=0)
    return [kernel for rank, kernel in ranks if rank == best]


def _types_of(kernel: Signature) -> Iterator[Sequence[str | None]]:
    """The lists of types that pick it, the closest first."""
    if kernel.template_arguments is not None:
        yield [_key(argument) for argument in kernel.template_arguments]
        return
    pointed_to = [each.element for each in kernel.parameters if each.kind == "pointer" and each.element]
    yield pointed_to
    yield list(dict.fromkeys(pointed_to))
    yield [each.element for each in kernel.parameters if each.element]


def _instances(now: list[Signature], before: list[Signature], keys: list[str]) -> list[Signature]:
    """With default arguments or aliases, the compiler may arrive at an instance that the file had already."""
    templates = [kernel for kernel in now if kernel.template_arguments is not None]
    old = {kernel.title for kernel in before}
    alike = [kernel for kernel in templates if next(_types_of(kernel))[: len(keys)] == keys]
    new = [kernel for kernel in templates if kernel.title not in old]
    return [kernel for kernel in new if kernel in alike] or new or alike or templates


def _type(given: object, context: CompileContext) -> _Type:
    if isinstance(given, str):
        given = context.config.values.get(given, given)
    if isinstance(given, int):
        return _Type(str(int(given)), str(given).lower())
    text = given.name if isinstance(given, Element) else str(given).removeprefix("torch.").strip()
    if element := BY_NAME.get(text):
        return _Type(element.name, text if text in element.spellings else element.spellings[0])
    if isinstance(given, str) and text:
        return _Type(_key(text), text)
    what = text if str(given).startswith("torch.") else shown(given)
    raise TypeError(
        f"A kernel's types are such as hotlap.f32, torch.float32, an integer or C++ in a string, not {what}."
    )


def _key(argument: str) -> str:
    if element := BY_NAME.get(argument):
        return element.name
    number = _NUMBER.fullmatch(argument)
    return number[1] if number else _SAME.get(argument, argument)
