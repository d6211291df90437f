"""The arithmetic in `hotlap.toml`: launch geometry, arguments and tuning restrictions.

A worker evaluates strangers' restrictions in its own process. So an expression has a bounded number of steps
and no loops, each step works on numbers of bounded size, and plain values have no attributes.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import log2
from typing import Any

from simpleeval import DEFAULT_OPERATORS, SimpleEval

from hotlap_protocol import syntax
from hotlap_protocol.config.errors import CONFIG_NAME, ConfigError, shown, suggestion

MAX_CHARACTERS = 500
MAX_STEPS = 200
_MAX_BITS = 128
_PLAIN = (int, float, str, tuple, list, dict, type(None))


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        for operand in operands:
            if not isinstance(operand, int | float):
                kind = shown(operand) if isinstance(operand, str) else f"a {type(operand).__name__}"
                raise ValueError(f"arithmetic needs numbers, and got {kind}")
        if function in (operator.pow, operator.lshift) and operands[1] > _MAX_BITS:
            raise ValueError("a number in it is too large")
        result = function(*operands)
        if isinstance(result, complex) or not abs(result) < 1 << _MAX_BITS:
            raise ValueError("a number in it is too large, or not real")
        return result

    return apply


def cdiv(dividend: float, divisor: float) -> float:
    return -(-dividend // divisor)


def next_power_of_2(number: float) -> int:
    return 1 << max(0, int(cdiv(number, 1)) - 1).bit_length()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: _numeric(function) for function in (cdiv, next_power_of_2, log2, abs, int, float)},
    **{function.__name__: function for function in (min, max, len)},
}
_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_COMPARISONS: tuple[type[ast.AST], ...] = (
    ast.Eq,
    ast.NotEq,
    ast.Lt,
    ast.LtE,
    ast.Gt,
    ast.GtE,
    ast.In,
    ast.NotIn,
    ast.Not,
)
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    **{node: _numeric(function) for node, function in _ARITHMETIC.items()},
    **{node: DEFAULT_OPERATORS[node] for node in _COMPARISONS},
}
_SYNTAX = (
    *_OPERATORS,
    *(ast.Constant, ast.Name, ast.Load, ast.Tuple, ast.List, ast.Subscript, ast.Slice, ast.Attribute),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.IfExp, ast.Call),
)
_CONSTANTS = {"true": True, "false": False}


@dataclass(frozen=True)
class Formula:
    """An expression whose form has been checked."""

    tree: ast.expr
    names: frozenset[str]
    steps: int
    has_attributes: bool

    def function(self) -> Callable[[Mapping[str, object]], Any]:
        """From the names' values to the expression's. It raises whatever the arithmetic does."""
        calculator = _Calculator()

        def value(names: Mapping[str, object]) -> Any:
            if unknown := sorted(self.names - names.keys()):
                raise ValueError(f"{unknown[0]} is not defined. {suggestion(unknown[0], names)}")
            calculator.names = {**_CONSTANTS, **names}
            return calculator.eval("", self.tree)

        return value


@lru_cache(maxsize=256)
def parse(expression: str) -> Formula:
    """Raises `ValueError`, with the fix, if this is not an expression that Hotlap evaluates."""
    if len(expression) > MAX_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_CHARACTERS} characters. Shorten it")
    try:
        tree = syntax.parse_expression(" ".join(expression.split()))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        hint = "Write it as in Python, with ==, and, or, not, and `a if condition else b`"
        raise ValueError(f"it is not an expression. {hint}") from error
    nodes = list(ast.walk(tree))
    steps = sum(isinstance(node, ast.expr) for node in nodes)
    if steps > MAX_STEPS:
        raise ValueError(f"it has more than {MAX_STEPS} steps. Shorten it")
    for node in nodes:
        _check(node)
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    has_attributes = any(isinstance(node, ast.Attribute) for node in nodes)
    return Formula(tree, frozenset(names - _CONSTANTS.keys()), steps, has_attributes)


def evaluate(expression: str | float, names: Mapping[str, object]) -> Any:
    if not isinstance(expression, str):
        return expression
    try:
        return parse(expression).function()(names)
    except Exception as error:
        raise ConfigError(f"{CONFIG_NAME}: cannot work out {shown(expression)}: {error}") from error


def _check(node: ast.AST) -> None:
    if not isinstance(node, _SYNTAX):
        raise ValueError(
            "it holds more than arithmetic. Use numbers, names, operators, comparisons, indexing and "
            f"{', '.join(_FUNCTIONS)}, with no loops or keyword arguments"
        )
    if isinstance(node, ast.Constant) and not isinstance(node.value, _PLAIN):
        raise ValueError(f"{ast.unparse(node)} is neither a number nor text. Remove it")
    if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
        raise ValueError(f".{node.attr} is private. Use a public attribute, such as .shape")
    if isinstance(node, ast.Call) and not isinstance(node.func, ast.Attribute):
        name = node.func.id if isinstance(node.func, ast.Name) else "before these brackets"
        if name not in _FUNCTIONS:
            raise ValueError(f"there is no function {name}. {suggestion(name, _FUNCTIONS)}")


class _Calculator(SimpleEval):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(_OPERATORS, _FUNCTIONS)
        self.nodes |= {ast.Tuple: self._sequence, ast.List: self._sequence, ast.Attribute: self._attribute}

    def _sequence(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return tuple(self._eval(item) for item in node.elts)

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self._eval(node.value)
        if type(owner) in (bool, *_PLAIN):
            raise ValueError(f".{node.attr} needs a tensor before it, not a {type(owner).__name__}")
        return getattr(owner, node.attr)
