"""The body of every refusal."""

from hotlap_protocol.base import Model


class Error(Model):
    """`code` is for programs, and `message` for people."""

    code: str
    message: str


class ErrorReply(Model):
    error: Error
