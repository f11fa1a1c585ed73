"""The device's libraries: locked by version and hash, trimmed, and cached."""

import compileall
import hashlib
import py_compile
import re
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.runtime.errors import E2vtsError, format_error_line

from ..cache import ensure_cache_entry
from ..profiles import OS_RELEASES

_LOCK_FILE = Path(__file__).parent / "locks" / "device.txt"
_BACKEND_PACKAGES = {"onnx": "onnxruntime", "tflite": "ai-edge-litert"}
_UNUSED_FILE_PATTERNS = (
    "bin",
    ".lock",
    "*.dist-info/RECORD",
    "*.dist-info/sboms",
    "**/tests",
    "**/*.pyi",
    "**/*.pxd",
    "**/*.pyx",
    "**/*.h",
    "**/*.a",
    "cv2/data",
    "numpy/f2py",
    "numpy/distutils",
    "numpy/_core/include",
    "numpy/random",
    "PIL/_avif*",
    "PIL/_imagingcms*",
    "PIL/_imagingft*",
    "PIL/_imagingtk*",
    "pillow.libs/libavif*",
    "pillow.libs/libbrotli*",
    "pillow.libs/libfreetype*",
    "pillow.libs/libharfbuzz*",
    "pillow.libs/liblcms2*",
    "pillow.libs/libpng*",
    "onnxruntime/capi/libonnxruntime.so*",
    "onnxruntime/transformers",
    "onnxruntime/quantization",
    "onnxruntime/tools",
    "onnxruntime/datasets",
    "ai_edge_litert/*WebGpu*",
    "ai_edge_litert/tools",
    "ai_edge_litert/vendors",
    "ai_edge_litert/aot",
)


def install_device_libraries(target: TargetProfile, *backends: str) -> Path:
    """Return the cached directory of packages, with their licences, for `target` and `backends`."""
    excluded = tuple(f"{package}==" for name, package in _BACKEND_PACKAGES.items() if name not in backends)
    entries = re.split(r"(?m)^(?=\w)", _LOCK_FILE.read_text())
    requirements = "".join(entry for entry in entries if not entry.startswith(excluded))

    def install_packages(directory: Path) -> None:
        _run_installer(requirements, target, directory)
        for path in [path for pattern in _UNUSED_FILE_PATTERNS for path in directory.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        compile_bytecode(directory, target)

    inputs = repr((requirements, _UNUSED_FILE_PATTERNS, sys.version_info[:2]))
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    key = f"{target.os}-{target.machine}-{'-'.join(sorted(set(backends)))}-{digest}"
    return ensure_cache_entry("libraries", key, install_packages)


def _run_installer(requirements: str, target: TargetProfile, directory: Path) -> None:
    command = [find_uv_bin(), "pip", "install", "--quiet", "--target", str(directory), "--link-mode", "copy"]
    command += ["--python", sys.executable]
    if not target.is_host:
        glibc_version = OS_RELEASES[target.os].glibc_version.replace(".", "_")
        command += ["--python-version", target.python]
        command += ["--python-platform", f"{target.machine}-manylinux_{glibc_version}"]
    command += ["--no-deps", "--require-hashes", "--only-binary", ":all:", "--requirements", "-"]
    result = subprocess.run(command, input=requirements, capture_output=True, text=True)
    if result.returncode:
        raise E2vtsError(f"could not fetch the device's libraries: {format_error_line(result.stderr)[:300]}")


def compile_bytecode(directory: Path, target: TargetProfile) -> None:
    """Compile `directory` if this Python is the target's version; otherwise the device does on first use."""
    if target.python == f"{sys.version_info.major}.{sys.version_info.minor}":
        # Copying changes modification times, which would invalidate timestamp-based bytecode.
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        compileall.compile_dir(directory, ddir="lib", quiet=2, invalidation_mode=mode)
