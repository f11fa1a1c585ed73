"""Debian arm64 root directories for qemu's user-mode emulation."""

import os
import shutil
import subprocess
from pathlib import Path

from e2vts.runtime.errors import E2vtsError, format_error_line

from ..cache import ensure_cache_entry
from ..profiles import list_emulated_cpus


def ensure_sysroot(os_release: str) -> Path:
    """Return the cached root of Debian's arm64 Python, the base of Raspberry Pi OS. Needs no privileges."""

    def extract_packages(directory: Path) -> None:
        command = ["mmdebstrap", "--quiet", "--mode=chrootless", "--variant=extract", "--arch=arm64"]
        command += ["--include=python3,libstdc++6", os_release, str(directory)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            cause = format_error_line(result.stderr)[-300:]
            raise E2vtsError(f"could not create the {os_release} sysroot: {cause}")
        if not (directory / "lib").exists():
            (directory / "lib").symlink_to("usr/lib")
        # qemu resolves a path in the sysroot first, so other directories would hide the user's files.
        for entry in directory.iterdir():
            if entry.name not in ("lib", "usr") and not entry.is_symlink():
                shutil.rmtree(entry)

    return ensure_cache_entry("sysroots", f"{os_release}-arm64", extract_packages)


def ensure_cpu_sysroot(os_release: str, cpu: str) -> Path:
    """Return the sysroot with the /proc/cpuinfo of `cpu`: inference libraries crash on the host's."""
    emulated_cpus = list_emulated_cpus()
    if cpu not in emulated_cpus:
        raise E2vtsError(f"cannot emulate {cpu}; the supported CPUs are {', '.join(emulated_cpus)}")
    cpu_info = emulated_cpus[cpu]
    core_count = os.cpu_count() or 1

    def fill_directory(directory: Path) -> None:
        source = ensure_sysroot(os_release)
        shutil.copytree(source, directory, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
        core_fields = (
            f"Features\t: {cpu_info.features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
            f"CPU variant\t: 0x0\nCPU part\t: {cpu_info.part}\nCPU revision\t: 3\n\n"
        )
        (directory / "proc").mkdir(exist_ok=True)
        (directory / "proc/cpuinfo").write_text(
            "".join(f"processor\t: {index}\n{core_fields}" for index in range(core_count))
        )

    return ensure_cache_entry("sysroots", f"{os_release}-arm64-{cpu}-{core_count}", fill_directory)
