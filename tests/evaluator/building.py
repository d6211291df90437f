"""What the tests of the build stage share."""

import shutil
from importlib import metadata

import pytest

from hotlap_evaluator.devices import local_runtime
from hotlap_evaluator.languages import adapters
from hotlap_evaluator.problems import reference_folder
from hotlap_protocol.build import Target
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.intake import make_bundle, read_uploads

CPU = Target(device="cpu", runtime=local_runtime())
HOPPER = Target(device="cuda", architecture="sm_90", runtime=local_runtime())
SOLVE = "void solve(const float* a, const float* b, float* out, long n, void* stream)"
ADD = SOLVE + " {\n  for (long i = 0; i < n; ++i) out[i] = a[i] + b[i];\n}\n"

needs_gcc = pytest.mark.skipif(shutil.which("g++") is None, reason="needs gcc and g++")
needs_nvcc = pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
needs_mojo = pytest.mark.skipif(adapters()["mojo"].version() is None, reason="needs the extra `mojo`")
needs_max = pytest.mark.skipif(
    not any(metadata.distributions(name="max-core")), reason="needs the extra `mojo-gpu`"
)


def bundle(files):
    return Bundle.of({name: text.encode() for name, text in files.items()})


def starter(name):
    return make_bundle(read_uploads([reference_folder() / "vectoradd" / "starters" / name]))


def libraries(build):
    assert build.failure is None, f"{build.failure.message}\n{build.failure.log}"
    return [file for file in build.artifact.files if file.path.endswith(".so")]


def without_compilers(submission):
    """The same submission, but its entry finds no program. All that it loads must have been built ahead."""
    entry = b"import os; os.environ['PATH'] = '/nowhere'; " + submission.contents["submission.py"]
    return Bundle.of({**submission.contents, "submission.py": entry})
