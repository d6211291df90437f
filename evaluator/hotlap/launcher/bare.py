"""A submission that is only a `.cu`, PTX or cubin file, and `[launch]` in hotlap.toml."""

import re
from collections.abc import Callable
from pathlib import Path

from hotlap.launcher import Kernel, KernelError
from hotlap.launcher.cxx import last_name
from hotlap.launcher.modules import SUFFIXES, Module, module_of
from hotlap.launcher.selection import inventory, named, select
from hotlap_evaluator.compilers.context import CompileContext
from hotlap_evaluator.languages.base import BareCall, launch_error

_INCLUDED = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<](?:[^">\n]*/)?([^">\n]+)', re.MULTILINE)


def find_kernel(context: CompileContext) -> Kernel:
    """Needs no GPU, so the build stage calls it too."""
    launch = context.config.launch
    assert launch is not None
    modules = [module_of(source, context) for source in _sources(context)]
    if not modules:
        raise launch_error("kernel", f"there is no Python entry, and no {' or '.join(SUFFIXES)} file")
    name = launch.kernel or _only_name(modules)
    homes = [each for each in modules if named(each, name) or last_name(name) in each.contents.declared]
    if len(homes) > 1:
        files = " and ".join(module.source.name for module in homes)
        raise launch_error("kernel", f"{name} is in {files}. Keep one")
    if not homes and len(modules) > 1:
        raise launch_error("kernel", f"there is no kernel {name}. {_inventory(modules)}")
    try:
        return Kernel(*select((homes or modules)[0], name, launch.types, context))
    except KernelError as error:
        raise launch_error("types" if homes else "kernel", str(error).removesuffix(".")) from error


def argument_names(kernel: Kernel) -> list[str]:
    return [parameter.name for parameter in kernel.signature.parameters]


def bind(kernel: Kernel, call: BareCall) -> Callable[[], None]:
    if call.elements is None and not call.grid:
        raise launch_error("grid", 'give a grid, or a count of threads such as elements = "n"')
    try:
        return kernel.bind(
            *call.arguments,
            elements=call.elements,
            grid=call.grid or None,
            block=call.block or None,
            shared_bytes=call.shared_bytes,
        )
    except (TypeError, OverflowError) as error:
        raise launch_error("arguments", str(error).removesuffix(".")) from error


def _sources(context: CompileContext) -> list[Path]:
    """A file that another includes is not compiled alone."""
    contents = context.submission.contents
    included = {name for content in contents.values() for name in _INCLUDED.findall(content)}
    sources = [context.source(path) for path in contents if path.lower().endswith(SUFFIXES)]
    return [source for source in sources if source.name.encode() not in included] or sources


def _only_name(modules: list[Module]) -> str:
    """Kernels that come with a library's header do not count."""
    names: set[str] = set()
    for contents in (module.contents for module in modules):
        names.update(contents.declared or [kernel.name for kernel in contents.kernels])
    if len(names) != 1:
        count = "are several, so name one" if names else "is no __global__ function"
        raise launch_error("kernel", f"there {count}. {_inventory(modules)}")
    return names.pop()


def _inventory(modules: list[Module]) -> str:
    return ". ".join(f"{module.source.name} has: {inventory(module)}" for module in modules)
