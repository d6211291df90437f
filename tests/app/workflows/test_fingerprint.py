import pytest

from hotlap_app.workflows.submissions.fingerprint import fingerprint
from hotlap_protocol.bundle import Bundle

PYTHON = "def custom_kernel(data):\n    return add(data, 'x', 128)\n"
CUDA = '__global__ void k(float* a) { a[0] = b - -c; puts("// x"); }\n'
MOJO = "def solve():\n    if a:\n        b(1, 2)\n    c()\n"


def of(files):
    return fingerprint(Bundle.of({name: text.encode() for name, text in files.items()}))


def inline(source):
    return {"a.py": f"SOURCE = '''{source}'''\n"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a.py": PYTHON}, {"b.py": "# try 2\n\n" + PYTHON.replace("    ", "\t") + "\n\n"}),
        (
            {"a.py": PYTHON},
            {"a.py": 'def custom_kernel(data):\n  "Adds."\n  return (add(data,\n"x", 0x80,))'},
        ),
        ({"a.py": PYTHON}, {"a.py": PYTHON, "README.md": "Mine.", "notes.txt": "Try 7"}),
        (
            {"a.cu": CUDA},
            {"b.cu": "/* try\n2 */\n" + CUDA.replace("{ ", "{ // here\n\t").replace(" = ", "=")},
        ),
        (inline(CUDA), inline("// try 2\n" + CUDA.replace("; ", ";\n"))),
        ({"a.mojo": MOJO}, {"a.mojo": "# try 2\n\n" + MOJO.replace("1, 2)", "1,2)  # two")}),
        (
            {"a.py": PYTHON, "hotlap.toml": "[parameters]\nBLOCK = 1"},
            {"b.py": PYTHON, "hotlap.toml": "# best\n[parameters]\n\nBLOCK=1\n"},
        ),
        ({"a.py": PYTHON + "#" * 300_000}, {"a.py": PYTHON + "#" * 400_000}),
    ],
)
def test_comments_layout_and_notes_make_no_new_code(one, other):
    assert of(one) == of(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"a.py": PYTHON}, {"a.py": PYTHON.replace("128", "256")}),
        ({"a.py": PYTHON}, {"a.py": PYTHON.replace("'x'", "'x '")}),
        ({"a.py": '"one"\nrun(__doc__)'}, {"a.py": '"two"\nrun(__doc__)'}),
        ({"a.cu": CUDA}, {"a.cu": CUDA.replace("- -", "--")}),
        ({"a.cu": CUDA}, {"a.cu": CUDA.replace("// x", "// y")}),
        ({"a.cu": CUDA}, {"a.cu": "#pragma unroll\n" + CUDA}),
        ({"a.cpp": CUDA}, {"a.cu": CUDA}),
        (inline(CUDA), inline(CUDA.replace("b -", "d -"))),
        ({"a.py": "x = '#include'\ny = 8 // 2"}, {"a.py": "x = '#include'\ny = 8 // 4"}),
        ({"a.mojo": MOJO}, {"a.mojo": MOJO.replace("    c()", "        c()")}),
        ({"submission.py": "a = 1", "b.py": "a = 2"}, {"submission.py": "a = 2", "b.py": "a = 1"}),
        ({"a.py": "open('k.md')", "k.md": "1"}, {"a.py": "open('k.md')", "k.md": "2"}),
        ({"a.py": "(" * 9999 + "1"}, {"a.py": "(" * 9999 + "2"}),
    ],
)
def test_whatever_may_change_the_run_does(one, other):
    assert of(one) != of(other)
