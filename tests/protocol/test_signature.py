import pytest
from pydantic import ValidationError

from hotlap_protocol.problem import Manifest
from hotlap_protocol.signature import Parameter, parse_signature


def test_pointers_numbers_and_the_stream():
    signature = parse_signature(
        "void solve(half const *a, float* __restrict__ out,\n unsigned  long long n, void* const any, "
        "const double scale, cudaStream_t stream);"
    )
    assert signature.parameters == (
        Parameter("a", "float16", pointer=True, const=True),
        Parameter("out", "float32", pointer=True),
        Parameter("n", "uint64"),
        Parameter("any", "void", pointer=True),
        Parameter("scale", "float64"),
        Parameter("stream", "void", pointer=True),
    )
    assert [parameter.name for parameter in signature.tensors] == ["a", "out", "any"]
    assert signature.outputs == (1, 2)


@pytest.mark.parametrize(
    ("solve", "reason"),
    [
        ("int solve(float* out)", "write a C declaration"),
        ("void add(float* out)", "write a C declaration"),
        ("void solve(float out[3])", "write a C declaration"),
        ("void solve(float*, int n)", "`float\\*` needs a type and a name"),
        ("void solve(float* out, unsigned int)", "`unsigned int` needs a type and a name"),
        ("void solve(float* out,)", "needs a type and a name"),
        ("void solve(float** out)", "the type of `float\\*\\* out` is not one of"),
        ("void solve(float* out, half scale)", "the type of `half scale` is not one of"),
        ("void solve(float* out, int stream)", "must be `void\\* stream`"),
        ("void solve(float* out, cudaStream_t queue)", "must be `void\\* stream`"),
        ("void solve(float* a, int a)", "two parameters are named `a`"),
        ("void solve(const float* a, void* stream)", "it has no output"),
    ],
)
def test_a_manifest_refuses_what_cannot_be_bound(solve, reason):
    with pytest.raises(ValidationError, match=reason):
        Manifest(slug="p", title="p", solve=solve)
