"""The one way from what a person uploads to a `Bundle`, for the site and the command line alike."""

from typing import TYPE_CHECKING

from hotlap_protocol.intake.disk import read_uploads
from hotlap_protocol.intake.limits import (
    MAX_DEPTH,
    MAX_FILES,
    MAX_UNPACKED_BYTES,
    MAX_UPLOAD_BYTES,
    IntakeError,
    TooLargeError,
)
from hotlap_protocol.intake.names import normalize_path

if TYPE_CHECKING:
    from hotlap_protocol.intake.assemble import make_bundle
else:

    def __getattr__(name: str) -> object:
        """`hotlap submit` only reads files, and starts sooner without Pydantic."""
        if name != "make_bundle":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from hotlap_protocol.intake.assemble import make_bundle

        return make_bundle


__all__ = [
    "MAX_DEPTH",
    "MAX_FILES",
    "MAX_UNPACKED_BYTES",
    "MAX_UPLOAD_BYTES",
    "IntakeError",
    "TooLargeError",
    "make_bundle",
    "normalize_path",
    "read_uploads",
]
