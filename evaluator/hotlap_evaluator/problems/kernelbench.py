"""KernelBench's problem files, read as they are."""

import ast
import re
from pathlib import Path

from hotlap_evaluator.problems.files import ProblemError, mistakes_in, read_text, slug_from
from hotlap_protocol.bundle import ENTRY_NAME, Bundle
from hotlap_protocol.problem import Case, Manifest, Problem, Tolerance

_NEEDED = ("Model", "get_inputs", "get_init_inputs")
_TOLERANCE = Tolerance(atol=1e-4, rtol=1e-4, nan="wrong")
_LEVEL = re.compile(r"level\d+")
_STARTER = b'''from reference import Model


class ModelNew(Model):
    """Make the parameters in the order of Model's constructor, so that they get the same values."""

    def forward(self, *inputs):
        return super().forward(*inputs)
'''
_TASK = (
    "Write `ModelNew`, with the constructor and `forward` of `Model` and the same results, but faster. Both "
    "are built from `get_init_inputs()` after the same seed, stay in training mode, and run without autograd."
)


def read(path: Path) -> Problem:
    source = read_text(path)
    defined = _defined_names(path, source)
    if missing := [name for name in _NEEDED if name not in defined]:
        raise ProblemError(f"{path} is not a KernelBench problem: it does not define {', '.join(missing)}.")
    folder = path.resolve().parent.name
    level = f"{folder}-" if _LEVEL.fullmatch(folder) else ""  # each level counts from 1
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    with mistakes_in(path):
        return Problem(
            manifest=Manifest(
                slug=slug_from(level + path.stem) or "kernelbench",
                title=" ".join(path.stem.replace("_", " ").split())[:200] or "KernelBench",
                interface="kernelbench",
                tolerance=_TOLERANCE,
                benchmarks=(Case(params={}),),
            ),
            statement=f"{_TASK}\n\n{fence}python\n{source.strip()}\n{fence}\n",
            code=Bundle.of({"reference.py": source.encode()}),
            starters=Bundle.of({ENTRY_NAME: _STARTER}),
        )


def _defined_names(path: Path, source: str) -> set[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise ProblemError(f"{path}, line {error.lineno}: {error.msg}.") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise ProblemError(f"{path} cannot be read as Python: {error}.") from error
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
                names.add(name)
    return names
