"""Usage: compile_for_sm90.py STARTER LANGUAGE FOLDER. Leaves its machine code in FOLDER/kernel."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from hotlap_evaluator.exchange.source import import_file
from hotlap_evaluator.languages import adapters
from hotlap_evaluator.languages.base import BareCall

SIZE = 4099
TENSORS = tuple(torch.zeros(SIZE) for _ in range(3))


def _nvrtc(code, options=()):
    import cupy

    headers = Path(cupy.__file__).parent / "_core" / "include"
    folders = [headers, *(headers / "cupy" / "_cccl").iterdir(), Path(cupy.cuda.get_cuda_path(), "include")]
    options = (*options, "-arch=sm_90", "--std=c++17", "--device-as-default-execution-space")
    program = cupy.cuda.compiler._NVRTCProgram(code, method="cubin")  # what wraps this asks the GPU
    return program.compile((*options, *(f"-I{folder}" for folder in folders)))[0]


def cupy_raw(starter, folder):
    return _nvrtc(starter.add.code)


def cupy_jit(starter, folder):
    from cupyx.jit import _compile, _cuda_types

    vector = _cuda_types.CArray(np.dtype("float32"), 1, True, True)
    attributes = ['extern "C"', "__global__"]
    result = _compile.transpile(starter.add.__wrapped__, attributes, "cuda", (vector,) * 3, _cuda_types.void)
    return _nvrtc(result.code, result.options)


def numba_kernel(starter, folder):
    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba import cuda, float32
    from numba.cuda.cudadrv import driver

    driver._ensure_memory_manager()
    assert driver._memory_manager.__name__ == "TorchMemory"
    ptx, _ = cuda.compile_ptx(starter.add.py_func, (float32[::1],) * 3, cc=(9, 0))
    # As Numba does on a GPU. The toolkit's ptxas can be older than the NVVM that wrote the PTX.
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=LinkerOptions(arch="sm_90"))
    return bytes(linker.link("cubin").code)


def warp_kernel(starter, folder):
    import warp

    (path,) = warp.compile_aot_module(starter, arch=90, module_dir=folder, use_ptx=False)
    return path.read_bytes()


def cute_dsl(starter, folder):
    """The starter's own launcher, and then the one that Hotlap makes for a bare kernel."""
    from cutlass import cute

    cute_dsl = adapters()["cute"]
    options = f"--gpu-arch sm_90 --keep-cubin --dump-dir {folder}"
    tensors = cute_dsl.natives(TENSORS)
    assert cute_dsl.tensor(tensors[2]).data_ptr() == TENSORS[2].data_ptr()
    cute.compile(starter.launch, *tensors, options=options)
    for kernel, elements in ((starter.launch, None), (starter.add, SIZE)):
        assert cute_dsl.argument_names(kernel) == ["a", "b", "out"]
        call = BareCall((), (), elements, 0, TENSORS, {})
        compiled = cute.compile(*cute_dsl.host_function(kernel, call), options=options)
    return compiled.__cubin__


def tilus_script(starter, folder):
    """Tilus insists on a GPU and links its driver, though compiling needs neither."""
    from tilus.drivers import build_program
    from tilus.target import nvgpu_sm90, set_current_target

    subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", folder / "libcuda.so"], check=True)
    os.environ["LIBRARY_PATH"] = str(folder)
    set_current_target(nvgpu_sm90)
    tilus = adapters()["tilus"]
    assert tilus.argument_names(starter.Add) == ["a", "b", "out", "n"]
    bound = tilus.bind(starter.Add, BareCall((), (), None, 0, (*TENSORS, SIZE), {"block": 512}))
    assert bound.func.schedules == [{"block": 512}]
    (program,) = bound.func._jit_instance_for(*bound.args).transpiled_programs
    with mock.patch("torch.cuda.is_available", return_value=True):
        build_program(program, bound.func.build_options)
    library = next((folder / "cache").rglob("lib.so")).read_bytes()
    return library[library.rindex(b"\x7fELF") :]


def tilelang_kernel(starter, folder):
    from tilelang.contrib.nvcc import compile_cuda
    from tilelang.env import env

    starter.add.target = {"kind": "cuda", "arch": "sm_90"}
    code = starter.add.get_kernel_source(*TENSORS)
    headers = [f"-I{env.TILELANG_TEMPLATE_PATH}", f"-I{env.CUTLASS_INCLUDE_DIR}"]
    return compile_cuda(code, "cubin", ["-arch=sm_90"], ["-std=c++20", *headers])


def cutile_kernel(starter, folder):
    from cuda import tile
    from cuda.tile.compilation import CallingConvention, KernelSignature, export_kernel

    assert adapters()["cutile"].argument_names(starter.add) == ["a", "b", "out", "TILE"]
    vector = tile.compilation.ArrayConstraint(
        tile.float32,
        1,
        index_dtype=tile.int32,
        stride_lower_bound_incl=0,
        alias_groups=(),
        may_alias_internally=False,
    )
    signature = KernelSignature([vector, vector, vector, starter.TILE], CallingConvention.cutile_python_v1())
    export_kernel(starter.add, [signature], folder / "kernel", gpu_code="sm_90", output_format="cubin")
    return (folder / "kernel").read_bytes()


if __name__ == "__main__":
    path, language, folder = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    os.environ.update(adapters()[language].variables("cuda", folder / "cache"))
    adapters()[language].set_up("cuda")
    starter = import_file("submission", Path(shutil.copy(path, folder)))
    (folder / "kernel").write_bytes(globals()[path.stem](starter, folder))
