"""Checking that a submission has something to start from."""

from hotlap_protocol.bundle import ENTRY_NAME, Bundle
from hotlap_protocol.config import CONFIG_NAME, Config, ConfigError, read_config
from hotlap_protocol.intake.limits import IntakeError, quote

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".mojo", ".\N{FIRE}")
_COMPILED_KERNELS = (".ptx", ".cubin")


def require_entry_point(bundle: Bundle) -> None:
    """A Python entry, sources that can export `solve`, or a compiled kernel with its launch."""
    contents = bundle.contents
    config = _checked_config(bundle)
    if bundle.entry is not None:
        if not contents[bundle.entry].strip():
            raise IntakeError(f"{quote(bundle.entry)} is empty.")
        return
    if python := [path for path in contents if path.endswith(".py")]:
        raise IntakeError(
            f"There are several Python files ({_some(python)}) and no {ENTRY_NAME} at the top. "
            f"Name the one to start from {ENTRY_NAME}."
        )
    code = [path for path in contents if path.endswith(_SOURCES + _COMPILED_KERNELS)]
    written = [path for path in code or contents if contents[path].strip()]
    if not written:
        raise IntakeError(f"The upload is empty: there is nothing in {_some(code or list(contents))}.")
    if not code:
        raise IntakeError(
            f"There is no Python, C, C++, CUDA or Mojo source among {_some(list(contents))}. "
            f"A submission starts from {ENTRY_NAME}, from its only .py file, or from the function solve "
            "in a .c, .cpp, .cu or .mojo file."
        )
    if config.launch is None and not any(path.endswith(_SOURCES) for path in written):
        raise IntakeError(
            f"Nothing says how to launch {_some(written)}. Add a {CONFIG_NAME} with a [launch] table."
        )


def _checked_config(bundle: Bundle) -> Config:
    # A file that was meant to be read and is not would change the flags without a word.
    if CONFIG_NAME not in bundle.contents:
        for file in bundle.files:
            if file.path.rpartition("/")[2].lower().removesuffix(".txt") == CONFIG_NAME:
                raise IntakeError(
                    f"{quote(file.path)} would not be read. Name it {CONFIG_NAME}, and put it at the top."
                )
    try:
        return read_config(bundle)
    except ConfigError as error:
        raise IntakeError(str(error)) from error
    except RecursionError as error:
        raise IntakeError(f"{CONFIG_NAME} nests its arrays or tables too deeply.") from error


def _some(paths: list[str]) -> str:
    return ", ".join(map(quote, paths[:5])) + (", ..." if len(paths) > 5 else "")
