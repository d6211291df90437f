"""The one way from what a person uploads to a `Bundle`, for the site and the command line alike."""

from hotlap_protocol.intake.assemble import make_bundle
from hotlap_protocol.intake.disk import read_uploads
from hotlap_protocol.intake.limits import (
    MAX_DEPTH,
    MAX_FILES,
    MAX_UNPACKED_BYTES,
    MAX_UPLOAD_BYTES,
    IntakeError,
    TooLargeError,
)
from hotlap_protocol.intake.names import respell

__all__ = [
    "MAX_DEPTH",
    "MAX_FILES",
    "MAX_UNPACKED_BYTES",
    "MAX_UPLOAD_BYTES",
    "IntakeError",
    "TooLargeError",
    "make_bundle",
    "read_uploads",
    "respell",
]
