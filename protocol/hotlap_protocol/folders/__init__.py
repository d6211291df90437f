"""A problem as a folder of files, for the site and the command line alike. None of its code runs here."""

from hotlap_protocol.folders.errors import ProblemError
from hotlap_protocol.folders.layout import MANIFEST, MANIFESTS, slug_from
from hotlap_protocol.folders.reading import read_problem
from hotlap_protocol.folders.sources import folder_from_uploads, problem_from_uploads, read_folder
from hotlap_protocol.folders.writing import problem_files

__all__ = [
    "MANIFEST",
    "MANIFESTS",
    "ProblemError",
    "folder_from_uploads",
    "problem_files",
    "problem_from_uploads",
    "read_folder",
    "read_problem",
    "slug_from",
]
