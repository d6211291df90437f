"""The kernel languages. Each module here that defines `LANGUAGES` adds its adapters."""

import importlib
import os
import pkgutil
from functools import cache
from pathlib import Path

from hotlap_evaluator.languages.base import Language
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.languages import detect_languages

__all__ = [
    "Language",
    "adapters",
    "detect_languages",
    "installed_languages",
    "languages_of",
    "set_up_languages",
]


@cache
def adapters() -> dict[str, Language]:
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return {language.name: language for module in modules for language in getattr(module, "LANGUAGES", ())}


def installed_languages(device: DeviceKind) -> dict[str, str]:
    """The version of each language that this host has for that kind of device."""
    versions = {
        name: language.version() for name, language in adapters().items() if device in language.devices
    }
    return {name: version for name, version in sorted(versions.items()) if version}


def languages_of(submission: Bundle, device: DeviceKind) -> list[Language]:
    """Those of its languages that can run here. It may name others, and do without them."""
    known = (adapters()[name] for name in detect_languages(submission) if name in adapters())
    return [language for language in known if device in language.devices and language.version()]


def set_up_languages(submission: Bundle, device: DeviceKind, cache_folder: Path) -> None:
    """Call inside a sandbox, before the submission is imported. A builder may lack the device."""
    languages = languages_of(submission, device)
    for language in languages:  # all of them first, since one language may import another
        os.environ.update(language.variables(device, cache_folder))
    for language in languages:
        language.set_up(device)
