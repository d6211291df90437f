"""Why a call cannot be recorded, in words for the competitor."""


class NotRecordableError(Exception):
    """The text completes "The call was timed live, because"."""


READS_FROM_GPU = (
    "it reads from the GPU, as `.item()`, `.cpu()`, `.nonzero()` and much of `torch.linalg` do. "
    "Keep such values on the GPU, or use the `_ex` forms of `torch.linalg`"
)
LARGE_UPLOAD = "it copies more than 4 MiB from the host. Make that copy once, in `prepare`"
LARGE_VARIABLES = "its `__device__` variables hold more than 16 MiB. Pass that data in a tensor"
TOO_MANY_STEPS = "it makes too many launches and copies to record. Fuse some of them"
CAPTURES_GRAPH = "it captures a CUDA graph every time. Capture the graph once, in `prepare`"
CHANGES_GRAPH = (
    "it changes the nodes of an instantiated CUDA graph. Update the whole graph, or launch directly"
)
USES_PROFILER = "it uses `torch.profiler`, which needs CUPTI to itself. Use profile mode instead"


def unknown(what: str) -> NotRecordableError:
    return NotRecordableError(
        f"it uses {what}, which cannot be recorded. Use plain launches, copies and fills"
    )
