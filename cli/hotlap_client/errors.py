"""How a call fails."""

from hotlap_protocol.text import printable


class ClientError(Exception):
    """The text is for a person, and `code` for a program."""

    code = "bad_call"

    def __init__(self, message: str) -> None:
        self.message = printable(message)
        super().__init__(self.message)


class RefusedError(ClientError):
    """The site said no. `code` is the API's, and `retry_after` is in seconds."""

    def __init__(self, status: int, code: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after


class UnreachableError(ClientError):
    """No answer came. For an upload, `key` sends it again without making a second submission."""

    code = "unreachable"
    key: str | None = None
