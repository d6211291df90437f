"""What one call launched on a GPU, and what follows from it: its languages, and the problem's rules."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hotlap_evaluator.exchange.profiles import MAX_LISTED, Origin, Timeline, Work
from hotlap_evaluator.exchange.ranges import Range, joined
from hotlap_evaluator.profiling.names import demangled
from hotlap_protocol.report import KernelTime, Launch

_UNCLAIMED = Origin("pytorch", own=False)


@dataclass(frozen=True)
class Launches:
    origins: Mapping[str, Origin]
    """By the kernel's name, as the runner claims."""
    timeline: Timeline

    def languages(self) -> tuple[str, ...]:
        """Code that uses nothing more specific is `pytorch`. Empty if no kernel was launched."""
        names = self.timeline.names if self.timeline.work else self.origins
        found = {self.origins.get(name, _UNCLAIMED) for name in names}
        compiled = {one.language for one in found if one.own or one.language == "torch.compile"}
        callers = {one.language for one in found}
        return tuple(sorted(compiled or callers - {"pytorch"} or callers))

    def own_share(self) -> float | None:
        """A kernel that idles beside a library's gains nothing, since that time counts as the library's."""
        busy = _covered(self.timeline.work)
        others = _covered(work for work in self.timeline.work if not self._is_own(work))
        return 1 - others / busy if busy else None

    def kernels(self, usage: Mapping[str, tuple[float, float]]) -> tuple[KernelTime, ...]:
        """The longest first. `usage` is from Nsight Compute."""
        counts, nanoseconds = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
        for work in self.timeline.work:
            counts[key := (self.timeline.name_of(work), self._is_own(work))] += 1
            nanoseconds[key] += max(work.end - work.start, 0)
        return tuple(
            KernelTime(
                name=demangled(name),
                launches=counts[name, own],
                seconds=time / 1e9,
                share=time / (nanoseconds.total() or 1),
                own=own,
                compute=usage[name][0] / 100 if name in usage else None,
                memory=usage[name][1] / 100 if name in usage else None,
            )
            for (name, own), time in nanoseconds.most_common(MAX_LISTED)
        )

    def first(self, count: int) -> tuple[Launch, ...]:
        return tuple(
            Launch(
                name=demangled(self.timeline.name_of(work)),
                kind=work.kind,
                grid=work.grid,
                block=work.block,
                registers=work.registers,
                shared_bytes=work.shared_bytes,
                seconds=max(work.end - work.start, 0) / 1e9,
            )
            for work in self.timeline.work[:count]
        )

    def trace(self) -> str:
        """In Chrome's format, with the categories that torch's profiler uses."""
        categories = {"kernel": "kernel", "copy": "gpu_memcpy", "fill": "gpu_memset"}
        events = [
            {"ph": "X", "cat": categories[work.kind], "name": demangled(self.timeline.name_of(work))[:200]}
            | {"pid": 0, "tid": work.stream, "ts": work.start / 1e3, "dur": (work.end - work.start) / 1e3}
            | {"args": {"grid": work.grid, "block": work.block}}
            for work in self.timeline.work
        ]
        return json.dumps({"traceEvents": events})

    def _is_own(self, work: Work) -> bool:
        return work.kind == "kernel" and self.origins.get(self.timeline.name_of(work), _UNCLAIMED).own


def _covered(work: Iterable[Work]) -> int:
    return sum(span.size for span in joined(Range(one.start, max(one.end - one.start, 0)) for one in work))
