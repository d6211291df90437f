"""The steps of a build."""

import os
import stat
from pathlib import Path

from hotlap_evaluator.compilers.libraries import solve_library, solve_sources
from hotlap_evaluator.compilers.messages import MAX_LOG_CHARACTERS, TOO_LARGE, BuildOrder, Built
from hotlap_evaluator.exchange.runner_messages import Failed
from hotlap_evaluator.exchange.source import ARTIFACT_FOLDER
from hotlap_evaluator.runner.failures import SubmissionError, describe
from hotlap_evaluator.workshop import WARNINGS_FILE, Workshop, restrict
from hotlap_protocol.base import shorten
from hotlap_protocol.build import MAX_ARTIFACT_BYTES, MAX_ARTIFACT_FILES
from hotlap_protocol.bundle import Bundle


def build(order: BuildOrder) -> Built | Failed:
    try:
        workshop = Workshop.open(order.submission, Bundle(files=()), order.target)
        restrict(order.limits)
        WARNINGS_FILE.touch()
        if sources := solve_sources(workshop):
            solve_library(sources, workshop, order.solve)
        log = shorten(WARNINGS_FILE.read_text(errors="replace"), MAX_LOG_CHARACTERS)
        return Built(artifact=_artifact(), log=log)
    except Exception as error:
        return describe(error, loading=True)


def _artifact() -> Bundle:
    """Plain files only: no link is followed."""
    found = (Path(folder, name) for folder, _, names in os.walk(ARTIFACT_FOLDER) for name in names)
    sizes = {path: state.st_size for path in found if stat.S_ISREG((state := path.lstat()).st_mode)}
    if sum(sizes.values()) > MAX_ARTIFACT_BYTES or len(sizes) > MAX_ARTIFACT_FILES:
        raise SubmissionError("resource_limit", TOO_LARGE)
    return Bundle.of({str(path.relative_to(ARTIFACT_FOLDER)): path.read_bytes() for path in sizes})
