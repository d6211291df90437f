import pytest

from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Manifest
from hotlap_protocol.rules import language_refusal


@pytest.mark.parametrize(
    ("allowed", "files", "uses"),
    [
        ((), {"a.mojo": b""}, None),
        (("triton",), {"a.py": b"import torch, triton"}, None),
        (("triton",), {"a.py": b"import torch"}, "pytorch"),
        (("triton",), {"a.py": b"import triton, cupy"}, "cupy"),
        (("cuda",), {"a.cu": b"", "host.cpp": b""}, None),
        (("cuda",), {"a.cpp": b""}, "c++"),
    ],
)
def test_languages(allowed, files, uses):
    refusal = language_refusal(Manifest(slug="p", title="p", languages=allowed), Bundle.of(files))
    assert refusal == (uses and f"p allows only {allowed[0]}, and this submission uses {uses}.")
