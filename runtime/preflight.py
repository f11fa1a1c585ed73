"""Compatibility checks that run before any import that could crash.

`run` loads this file on its own, with whatever Python the device has: it may use only the standard
library, and only syntax that Python 3.7 knows.
"""

from __future__ import annotations

import platform
import struct
import sys
from typing import Any

FORMAT_VERSION = 1
"""The newest bundle format that this runtime reads."""


def find_format_incompatibility(manifest: dict[str, Any]) -> str | None:
    """Return an error message if the bundle's format is newer than `FORMAT_VERSION`."""
    if manifest["format"] > FORMAT_VERSION:
        return f"the bundle has format {manifest['format']}, newer than this runtime reads; update e2vts"
    return None


def read_cpu_features() -> set[str] | None:
    """Return the CPU flags in /proc/cpuinfo, or None if it lists none."""
    try:
        with open("/proc/cpuinfo") as lines:
            for line in lines:
                if line.startswith(("flags", "Features")):
                    return set(line.partition(":")[2].split())
    except OSError:
        pass
    return None


def has_saturating_int8() -> bool:
    """Return whether this CPU's int8 multiply-add overflows on full-range weights: x86 without VNNI."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and not {"avx512_vnni", "avx_vnni"} & (read_cpu_features() or set())


def find_missing_features(features: list[str]) -> list[str]:
    """Return the CPU flags in `features` that this CPU is known to lack."""
    available = read_cpu_features()
    return [] if available is None else [name for name in features if name not in available]


def find_incompatibility(manifest: dict[str, Any], runtime_id: str) -> str | None:
    """Return a one-line error message if the bundle cannot run here with the runtime `runtime_id`."""
    incompatibility = find_format_incompatibility(manifest)
    if incompatibility:
        return incompatibility
    target = manifest["target"]
    machine = platform.machine()
    python = f"{sys.version_info[0]}.{sys.version_info[1]}"
    if struct.calcsize("P") < 8:
        return "this is a 32-bit system; install the 64-bit Raspberry Pi OS"
    if machine != target["machine"]:
        return f"built for {target['machine']}, not {machine}; here, use `e2vts COMMAND --bundle DIRECTORY`"
    if python != target["python"]:
        return (
            f"built for Python {target['python']}, not {python}; rebuild with --os bookworm (3.11) "
            "or trixie (3.13), or set E2VTS_PYTHON to the right interpreter"
        )
    missing = find_missing_features(target["features"])
    if missing:
        return f"built for {target['name']}, but this CPU lacks {', '.join(missing)}; change --target"
    if manifest["runtime"] != runtime_id:
        return "these models were built for another runtime; copy or deploy a whole bundle"
    return None
