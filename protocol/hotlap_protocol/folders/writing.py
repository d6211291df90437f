"""From a `Problem` back to a folder's files."""

from hotlap_protocol.bundle import Bundle
from hotlap_protocol.folders import layout
from hotlap_protocol.folders.errors import ProblemError
from hotlap_protocol.folders.yaml_text import dump_yaml
from hotlap_protocol.problem import Problem


def problem_files(problem: Problem) -> Bundle:
    """A folder in Hotlap's format that `read_problem` reads as `problem`."""
    manifest = problem.manifest
    for path in problem.code.contents:
        if not layout.is_code(path, manifest.interface):
            raise ProblemError(f"{path} has no place among the code in a problem's folder. Rename it.")
    files = {
        layout.MANIFEST: dump_yaml(manifest.model_dump(mode="json", exclude_defaults=True)).encode(),
        layout.STATEMENT: problem.statement.encode(),
        **problem.code.contents,
    }
    for folder, bundle in ((layout.STARTERS, problem.starters), (layout.SOLUTIONS, problem.solutions)):
        files |= {folder + path: content for path, content in bundle.contents.items()}
    return Bundle.of(files)
