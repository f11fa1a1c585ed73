import importlib.metadata

import pytest

from e2vts.targets.profiles import load_target
from e2vts.targets.toolchain import kernel_compiler


@pytest.mark.parametrize("changed_input", ["numba", "llvmlite", "ziglang", "compiler source"])
def test_cache_key_covers_the_toolchain(changed_input, monkeypatch):
    target = load_target("rpi4")
    original_key = kernel_compiler.compute_cache_key(target)
    assert kernel_compiler.compute_cache_key(target) == original_key
    if changed_input == "compiler source":
        monkeypatch.setattr(kernel_compiler, "__file__", __file__)
    else:
        get_version = importlib.metadata.version
        monkeypatch.setattr(
            importlib.metadata, "version", lambda name: "0" if name == changed_input else get_version(name)
        )
    assert kernel_compiler.compute_cache_key(target) != original_key
