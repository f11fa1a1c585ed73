"""Compiling the runtime's numba kernels ahead of time, for any core.

numba lowers each kernel to LLVM IR, which is portable until it is optimised. LLVM then optimises it
for the target's core, and lld links it. numba reads its settings on import, so this runs as a
subprocess, which writes the library to standard output.
"""

import hashlib
import importlib.metadata
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.kernels import NUMBA_OPTIONS, Kernel, compute_source_digest, list_kernels

from ..cache import ensure_cache_entry

LIBRARY_FILE_NAME = "kernels.so"
_TOOLCHAIN_PACKAGES = ("numba", "llvmlite", "numpy", "ziglang")
_PORTABLE_IR_ENVIRONMENT = {
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CPU_FEATURES": "",
    "NUMBA_OPT": "0",
    "NUMBA_LOOP_VECTORIZE": "0",
}
_ALLOWED_LIBC_SYMBOLS = {
    "atan", "atan2", "atan2f", "atanf", "cos", "cosf", "exp", "expf", "sin", "sinf", "memset", "memcpy",
}  # fmt: skip


def build_kernel_library(target: TargetProfile) -> Path:
    """Return the cached shared library of all kernels for `target`, compiling it on a miss."""

    def compile_library(directory: Path) -> None:
        command = [sys.executable, "-m", __name__, target.machine, target.cpu]
        result = subprocess.run(command, env=os.environ | _PORTABLE_IR_ENVIRONMENT, capture_output=True)
        messages = result.stderr.decode(errors="replace").strip()
        if "not a recognized processor" in messages:
            raise E2vtsError(f"{target.name}: LLVM has no CPU named {target.cpu!r}")
        if result.returncode:
            cause = messages.splitlines()[-1] if messages else f"exit status {result.returncode}"
            raise E2vtsError(f"the kernels did not compile for {target.cpu}: {cause}")
        (directory / LIBRARY_FILE_NAME).write_bytes(result.stdout)

    return ensure_cache_entry("kernels", compute_cache_key(target), compile_library) / LIBRARY_FILE_NAME


def compute_cache_key(target: TargetProfile) -> str:
    """Return a key that changes with the CPU, the kernels, this module and the toolchain's versions."""
    versions = [importlib.metadata.version(package) for package in _TOOLCHAIN_PACKAGES]
    inputs = repr((compute_source_digest(), Path(__file__).read_bytes(), versions, sys.version_info[:2]))
    return f"{target.machine}-{target.cpu}-{hashlib.sha256(inputs.encode()).hexdigest()[:16]}"


def _build_entry_point(kernel: Kernel[..., Any]) -> Any:
    """Build a C function that takes pointers and shapes, and calls `kernel` with arrays."""
    import numba

    scalars = {int: numba.int64, float: numba.float64, None: numba.void}
    names: list[str] = []
    types: list[Any] = []
    arguments = []
    for index, annotation in enumerate(kernel.parameters):
        if annotation in scalars:
            names.append(f"a{index}")
            types.append(scalars[annotation])
            arguments.append(f"a{index}")
        else:
            dtype, rank = annotation.__metadata__
            dimension_names = [f"a{index}_{axis}" for axis in range(rank)]
            names += [f"a{index}", *dimension_names]
            types += [numba.types.CPointer(getattr(numba, dtype)), *[numba.int64] * rank]
            arguments.append(f"carray(a{index}, ({', '.join(dimension_names)},))")
    kernel.register_helpers()
    scope = {"carray": numba.carray, "kernel": numba.njit(**NUMBA_OPTIONS)(kernel.function)}
    # numba needs a function with exactly these parameters, which only source text can give.
    exec(f"def entry({', '.join(names)}): return kernel({', '.join(arguments)})", scope)
    # carray needs numba's reference counting, all of which is then optimised away.
    return numba.cfunc(scalars[kernel.returns](*types), error_model="numpy")(scope["entry"])


def _compile_kernel(kernel: Kernel[..., Any], machine: Any) -> bytes:
    """Return the object code of `kernel` for the LLVM target machine `machine`."""
    from llvmlite import binding

    entry = _build_entry_point(kernel)
    module = binding.parse_assembly(entry.inspect_llvm())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    for value in (*module.functions, *module.global_variables):
        if value.name == entry.native_name:
            value.name = kernel.symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = True
    for _ in range(2):  # The second run eliminates the array structs that the first inlined.
        builder = binding.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
    undefined_names = {
        f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")
    } - _ALLOWED_LIBC_SYMBOLS
    if undefined_names:
        sys.exit(
            f"{kernel.symbol} needs {', '.join(sorted(undefined_names))}; kernels may not allocate or raise"
        )
    return bytes(machine.emit_object(module))


def _compile_and_link(architecture: str, cpu: str) -> bytes:
    from llvmlite import binding

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(f"{architecture}-unknown-linux-gnu")
    machine = target.create_target_machine(cpu=cpu, opt=3, reloc="pic", codemodel="small")
    with tempfile.TemporaryDirectory() as directory:
        names = []
        for kernel in list_kernels():
            names.append(f"{kernel.symbol}.o")
            (Path(directory) / names[-1]).write_bytes(_compile_kernel(kernel, machine))
        linker = [sys.executable, "-m", "ziglang", "ld.lld", "-shared", "--strip-all"]
        if exit_status := subprocess.run(
            [*linker, "-o", LIBRARY_FILE_NAME, *names], cwd=directory
        ).returncode:
            sys.exit(exit_status)  # The linker's own message stays the last line.
        return (Path(directory) / LIBRARY_FILE_NAME).read_bytes()


if __name__ == "__main__":
    sys.stdout.buffer.write(_compile_and_link(*sys.argv[1:]))
