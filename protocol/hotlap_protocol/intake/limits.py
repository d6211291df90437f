"""How much a submission may hold, and how the intake refuses."""

MIB = 2**20
MAX_UPLOAD_BYTES = 4 * MIB
MAX_UNPACKED_BYTES = 16 * MIB
MAX_FILES = 500
MAX_DEPTH = 16
MAX_ENTRIES = 10_000
"""Of one archive or folder, counting the folders and the ignored files that are then dropped."""


class IntakeError(ValueError):
    """The upload cannot be a submission. The text is for the person who sent it."""


class TooLargeError(IntakeError):
    """The upload is over a limit on bytes or on the number of files."""


def quote(name: str) -> str:
    """A file name of any length and any characters, fit for a message."""
    return repr(name if len(name) <= 120 else f"{name[:60]}...{name[-50:]}")


class Budget:
    """Counts files and bytes, and refuses the file that goes over."""

    def __init__(self, max_bytes: int, stage: str) -> None:
        self._max_bytes = max_bytes
        self._stage = stage
        self._files = 0
        self.bytes_left = max_bytes

    def spend(self, name: str, size: int) -> None:
        self._files += 1
        self.bytes_left -= size
        if self._files > MAX_FILES:
            raise TooLargeError(f"Too many files: {quote(name)} is past the limit of {MAX_FILES}.")
        if self.bytes_left < 0:
            raise TooLargeError(
                f"The upload is too large: {quote(name)} takes it past the limit of "
                f"{self._max_bytes // MIB} MiB {self._stage}."
            )
