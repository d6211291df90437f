"""Gathers what profile mode reports, within the report's limits."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from hotlap_evaluator.exchange.runner_messages import (
    MAX_DOWNLOAD_BYTES,
    MAX_LAUNCHES,
    Bind,
    Load,
    Profiled,
    Share,
)
from hotlap_evaluator.runner.profiling import assembly, nsight, trace
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.report import Download, Launch

_MAX_DOWNLOADS = 100


class Profiler:
    def __init__(self, device: DeviceKind) -> None:
        self._device = device
        self._trace = ""
        self._cases = 0
        self._all_launches: list[Launch] = []
        self._room = MAX_DOWNLOAD_BYTES

    def watch(self, kernel: Callable[[Any], Any], data: Any) -> Any:
        result, self._trace = trace.record(lambda: kernel(data), self._device)
        return result

    def case(self) -> Profiled:
        """Of the call that was last watched."""
        self._cases += 1
        launches = list(trace.launches(self._trace))
        self._all_launches += launches
        notes = [f"A case lists its first {MAX_LAUNCHES} launches."] * (len(launches) > MAX_LAUNCHES)
        return self._result({f"trace-{self._cases}.json": self._trace}, notes, launches[:MAX_LAUNCHES])

    def whole_run(self, load: Load, shares: Mapping[Share, int], bind: Bind) -> Profiled:
        files, notes = {}, []
        if self._device == "cuda":
            try:
                files["nsight-compute.txt"] = nsight.summary(load, shares, bind)
            except nsight.NoSummaryError as error:
                notes.append(f"There is no summary from Nsight Compute: {error}")
            listings = islice(assembly.listings(list(set(self._all_launches))), _MAX_DOWNLOADS)
            files |= {f"code/{name}": text for name, text in listings}
        return self._result(files, notes, [])

    def _result(self, files: Mapping[str, str], notes: list[str], launches: list[Launch]) -> Profiled:
        downloads = []
        for name, text in files.items():
            download = Download.of(name, text)
            if download.size <= self._room:
                downloads.append(download)
                self._room -= download.size
            else:
                notes.append(f"{name} is left out: downloads may take {MAX_DOWNLOAD_BYTES >> 20} MiB in all.")
        return Profiled(launches=tuple(launches), downloads=tuple(downloads), notes=tuple(notes))
