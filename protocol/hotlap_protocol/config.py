"""A submission's optional `hotlap.toml`."""

import tomllib

import tomlkit
from pydantic import Field, ValidationError

from hotlap_protocol.base import Authored, Text
from hotlap_protocol.bundle import Bundle

CONFIG_NAME = "hotlap.toml"
Value = bool | int | float | Text
Parameters = dict[Text, Value]
Expression = int | Text
"""A number, or arithmetic over the parameters and the case's numbers, such as `cdiv(n, BLOCK)`."""


class ConfigError(ValueError):
    """The text names the key, and is for the person who wrote the file."""


class BuildConfig(Authored):
    """Flags that follow Hotlap's own on each compiler's command line."""

    c_flags: tuple[Text, ...] = ()
    cxx_flags: tuple[Text, ...] = ()
    nvcc_flags: tuple[Text, ...] = ()
    mojo_flags: tuple[Text, ...] = ()


class LaunchConfig(Authored):
    """How to call a bare kernel, in a submission with no `custom_kernel` and no `solve`."""

    kernel: Text | None = None
    """Needed only if there are several."""
    types: tuple[Text, ...] = ()
    """The element types of a C++ template, such as `f32`."""
    grid: tuple[Expression, ...] = Field(default=(), max_length=3)
    block: tuple[Expression, ...] = Field(default=(), max_length=3)
    elements: Expression | None = None
    """Instead of `grid`: one thread for each."""
    shared_bytes: Expression = 0
    arguments: tuple[Expression | float, ...] | None = None
    """In the kernel's order, such as `["data[0]", "n"]`. None matches them up by position and name."""
    returns: Text | None = None
    """Such as `data[2]`. None takes the outputs of the problem's `solve`, or else the last tensor."""


class TuneConfig(Authored):
    space: dict[Text, tuple[Value, ...]]
    restrictions: tuple[Text, ...] = ()
    budget_seconds: float = Field(default=120, gt=0)


class Config(Authored):
    build: BuildConfig = BuildConfig()
    launch: LaunchConfig | None = None
    parameters: Parameters = {}
    tune: TuneConfig | None = None

    @property
    def values(self) -> Parameters:
        """What a run uses. A tuned parameter that has no value of its own takes its first."""
        space = self.tune.space if self.tune else {}
        return {name: choices[0] for name, choices in space.items() if choices} | self.parameters


def read_config(submission: Bundle) -> Config:
    try:
        return Config.model_validate(tomllib.loads(submission.contents.get(CONFIG_NAME, b"").decode()))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{CONFIG_NAME} is not valid TOML: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{CONFIG_NAME}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def with_parameters(submission: Bundle, parameters: Parameters) -> Bundle:
    """The same submission with these values under `[parameters]`. The file keeps its comments."""
    document = tomlkit.parse(submission.contents.get(CONFIG_NAME, b""))
    document.setdefault("parameters", tomlkit.table()).update(parameters)
    return Bundle.of({**submission.contents, CONFIG_NAME: tomlkit.dumps(document).encode()})
