import torch
from utils import verbose_allclose, verbose_allequal

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def generate_input(shape, flag, exact, seed):
    assert isinstance(shape, tuple)
    assert flag == "False"
    a = torch.randn(shape, device=DEVICE) + seed  # a large seed would make this constant
    return a, torch.randn(shape, device=DEVICE), torch.empty(shape, device=DEVICE), exact


def ref_kernel(data):
    a, b, out, _ = data
    out[...] = a + b
    return out


def check_implementation(data, output):
    if data[3]:
        return " ".join(verbose_allequal(output, ref_kernel(data)))
    reasons = verbose_allclose(output, ref_kernel(data), rtol=1e-6, atol=0.25)
    return not reasons, "some text even on a pass"
