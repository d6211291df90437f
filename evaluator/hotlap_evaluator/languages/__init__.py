"""The kernel languages. Each module here that defines `LANGUAGES` adds its adapters."""

import importlib
import pkgutil
from functools import cache

from hotlap_evaluator.languages.base import Language
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.languages import detect_languages

__all__ = ["Language", "adapters", "detect_languages", "installed_languages"]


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
