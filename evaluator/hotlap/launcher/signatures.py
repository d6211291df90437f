"""What is known of the kernels in a file."""

from typing import Literal

from hotlap_protocol.base import Model

Kind = Literal["pointer", "integer", "float", "struct", "unknown"]


class Parameter(Model):
    name: str
    size: int
    kind: Kind = "unknown"
    """An `integer` with no element may be a pointer, since PTX need not tell them apart."""
    element: str | None = None
    """Of the value, or of what it points to."""
    alignment: int = 1
    """Of what it points to."""
    text: str = ""
    """The type in C++, or else in PTX."""

    def __str__(self) -> str:
        return f"{self.text or f'{self.size} bytes'} {self.name}"


class Signature(Model):
    symbol: str
    name: str
    """With its namespaces."""
    template_arguments: tuple[str, ...] | None = None
    parameters: tuple[Parameter, ...]
    max_threads: int | None = None
    """From `__launch_bounds__`."""
    required_block: tuple[int, int, int] | None = None
    """From `.reqntid`."""

    @property
    def title(self) -> str:
        arguments = self.template_arguments
        return self.name if arguments is None else f"{self.name}<{', '.join(arguments)}>"

    def __str__(self) -> str:
        return f"{self.title}({', '.join(map(str, self.parameters))})"


class Contents(Model):
    kernels: tuple[Signature, ...]
    declared: tuple[str, ...] = ()
    """The kernels in the submission's own source, without namespaces. Templates have no code until used."""
