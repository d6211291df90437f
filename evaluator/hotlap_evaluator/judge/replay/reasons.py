"""Why the judge times a call live, in words for the competitor. The runner's reasons are its `obstacles`."""


class NotReplayableError(Exception):
    """The text completes "The call was timed live, because"."""


HOST_INPUTS = (
    "the problem has inputs in host memory, which only host code can read. No submission can change that"
)
CHANGING_LAYOUT = (
    "the shapes or plain values of the problem's inputs change with the seed. No submission can change that"
)
TOO_LARGE = "the GPU has no room for a second copy of its memory. Allocate less, or free what `prepare` made"
TOO_SCATTERED = "its memory lies in too many places. Make fewer allocations, or let torch make them"
_ADVICE = (
    "A replay repeats one call's launches on new inputs, so they must be the same in every call, and kernels "
    "must use no host memory, managed memory or textures, and read no memory that they have not written"
)


def failed(how: str) -> NotReplayableError:
    return NotReplayableError(f"its replay failed: {how.rstrip('.')}. {_ADVICE}")


def wrong() -> NotReplayableError:
    return NotReplayableError(f"its replay gave a wrong answer. {_ADVICE}")
