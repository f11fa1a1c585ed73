import ctypes

import pytest

from e2vts.runtime import kernels
from e2vts.targets.profiles import load_target
from e2vts.targets.toolchain.kernel_compiler import build_kernel_library


@pytest.fixture(autouse=True, params=["jit", "aot"])
def _select_compilation_mode(request, monkeypatch):
    """Run each kernel test as numba compiles it, and as a bundle carries it."""
    library = ctypes.CDLL(str(build_kernel_library(load_target("host")))) if request.param == "aot" else None
    monkeypatch.setattr(kernels, "_library", library)
