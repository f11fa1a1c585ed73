"""Command lines that run Python, or a bundle, under qemu."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.runtime.errors import E2vtsError

from .sysroot import ensure_cpu_sysroot, ensure_sysroot

REQUIRED_TOOLS = ("qemu-aarch64", "mmdebstrap")
INSTALL_HINT = "sudo apt install qemu-user mmdebstrap"


def find_missing_tools() -> list[str]:
    """Return the programs of `REQUIRED_TOOLS` that are not on the PATH."""
    return [tool for tool in REQUIRED_TOOLS if shutil.which(tool) is None]


def build_python_command(os_release: str, cpu: str, qemu_options: Sequence[str] = ()) -> list[str]:
    """Return the command that runs the Python of `os_release`, in isolated mode, on an emulated `cpu`."""
    if missing_tools := find_missing_tools():
        raise E2vtsError(f"emulation needs {' and '.join(missing_tools)}: {INSTALL_HINT}")
    root = ensure_cpu_sysroot(os_release, cpu)
    interpreter = ensure_sysroot(os_release) / "usr/bin/python3"
    return ["qemu-aarch64", "-cpu", cpu, "-L", str(root), *qemu_options, str(interpreter), "-I", "-S"]


def run_bundle(
    bundle_directory: Path, target: TargetProfile, arguments: Sequence[str]
) -> subprocess.CompletedProcess[str]:
    """Run the bundle's `run` script with `arguments`: emulated, unless `target` is the host."""
    python = [] if target.is_host else build_python_command(target.os, target.cpu)
    command = [*python, str(bundle_directory.absolute() / "run"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
