"""What reading an upload may cost the site."""

import ast

import pytest

from hotlap_app.workflows.submissions.fingerprint import fingerprint
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.languages import analyze

INLINE = "from torch.utils.cpp_extension import load_inline\nload_inline('k', '', cuda_sources=SOURCE)\n"


@pytest.mark.parametrize(
    "body",
    ["x=[1,2,3]\n" * 24_400, "x\n" * 20_000, f"x = f'{'{a}' * 20_000}'", "'''#'''," + "x," * 20_000],
    ids=["lists", "lines", "an f-string", "after a string"],
)
def test_a_file_of_very_many_tokens_is_not_parsed_and_still_tells_its_language(monkeypatch, body):
    parsed, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda text: parsed.append(text) or parse(text))
    one, other = (
        Bundle.of({"a.py": f"import triton{remark}\n{body}".encode()}) for remark in ("", " # mine")
    )
    assert analyze(one)[0] == ("triton",)
    assert fingerprint(one) == fingerprint(other)
    assert parsed == ["import triton"]


def test_a_long_kernel_in_a_string_is_still_found_and_built_ahead():
    source = "SOURCE = r'''" + 'a[0] = b["it\'s"] + 1;\n' * 10_000 + "'''\n" + INLINE
    assert analyze(Bundle.of({"a.py": source.encode()})) == (("cuda",), ("cuda",), True)
