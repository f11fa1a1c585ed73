"""Target profiles: the shipped boards, this host, and user-defined TOML files."""

import os
import platform
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from e2vts.runtime.bundle.manifest import TargetProfile
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import read_text
from e2vts.runtime.preflight import has_saturating_int8, read_cpu_features


class OsRelease(NamedTuple):
    """A release of Raspberry Pi OS."""

    python_version: str
    glibc_version: str
    """The newest manylinux version whose wheels the release runs."""


class CpuInfo(NamedTuple):
    """The fields of a core's /proc/cpuinfo that emulation reproduces."""

    part: str
    features: str


class _FieldRule(NamedTuple):
    is_valid: Callable[[Any], bool]
    expected: str
    """The valid values, for error messages."""


HOST_THREAD_COUNT = min(4, os.cpu_count() or 1)  # At most the core count of every supported board.
OS_RELEASES = {"trixie": OsRelease("3.13", "2.40"), "bookworm": OsRelease("3.11", "2.36")}
_BOARDS_DIRECTORY = Path(__file__).parent / "boards"
_HOST_POWER_MODEL = {"idle_watts": 10.0, "core_watts": 8.0}  # Nominal values for a desktop CPU; not measured.
_X86_LEVEL_FEATURES = {
    "x86-64-v4": ["avx2", "fma", "bmi2", "avx512f", "avx512bw", "avx512dq", "avx512vl"],
    "x86-64-v3": ["avx2", "fma", "bmi2"],
    "x86-64-v2": ["sse4_2", "popcnt"],
    "x86-64": [],
}
_FIELD_RULES = {
    "description": _FieldRule(lambda value: isinstance(value, str), "a string"),
    "cpu": _FieldRule(lambda value: isinstance(value, str), 'an LLVM CPU name, such as "cortex-a72"'),
    "features": _FieldRule(
        lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
        "a list of strings",
    ),
    "memory_mb": _FieldRule(lambda value: type(value) is int and value >= 64, "an integer of at least 64"),
    "threads": _FieldRule(lambda value: type(value) is int and 1 <= value <= 256, "an integer from 1 to 256"),
    "clock_mhz": _FieldRule(lambda value: type(value) is int and value >= 100, "an integer of at least 100"),
    "weight_bits": _FieldRule(lambda value: value in (7, 8), "7 or 8"),
    "power": _FieldRule(
        lambda value: (
            isinstance(value, dict)
            and value.keys() == {"idle_watts", "core_watts"}
            and all(isinstance(watts, int | float) and watts >= 0 for watts in value.values())
        ),
        "a table with idle_watts and core_watts",
    ),
    "cpuinfo": _FieldRule(
        lambda value: isinstance(value, dict) and value.keys() == set(CpuInfo._fields),
        "a table with part and features",
    ),
}


def list_board_names() -> list[str]:
    """Return the names of the shipped boards."""
    return sorted(file.stem for file in _BOARDS_DIRECTORY.glob("*.toml"))


def list_target_names() -> list[str]:
    """Return the names of the shipped boards, then `host`."""
    return [*list_board_names(), "host"]


def load_target(name: str, os_release: str = "trixie") -> TargetProfile:
    """Load the profile `name`: a shipped board, `host`, or the path of a TOML file.

    `os_release` is a key of `OS_RELEASES`, and is ignored for `host`.
    """
    if name == "host":
        return _detect_host_profile()
    path = _BOARDS_DIRECTORY / f"{name}.toml" if name in list_target_names() else Path(name)
    if not path.is_file():
        raise E2vtsError(
            f"{name}: no such file, and not one of the targets ({', '.join(list_target_names())})"
        )
    fields = _read_profile(path)
    fields.pop("cpuinfo", None)
    return TargetProfile(
        name=path.stem, os=os_release, python=OS_RELEASES[os_release].python_version, **fields
    )


def list_emulated_cpus() -> dict[str, CpuInfo]:
    """Return the `cpuinfo` table of each shipped board, by CPU name."""
    profiles = map(_read_profile, sorted(_BOARDS_DIRECTORY.glob("*.toml")))
    return {fields["cpu"]: CpuInfo(**fields["cpuinfo"]) for fields in profiles if "cpuinfo" in fields}


def _read_profile(path: Path) -> dict[str, Any]:
    try:
        fields = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise E2vtsError(f"{path}: {error}") from None
    for key, value in fields.items():
        if key not in _FIELD_RULES:
            raise E2vtsError(f"{path}: unknown key {key!r}; the keys are {', '.join(_FIELD_RULES)}")
        if not _FIELD_RULES[key].is_valid(value):
            raise E2vtsError(f"{path}: {key} must be {_FIELD_RULES[key].expected}, not {value!r}")
    if "cpu" not in fields:
        raise E2vtsError(f"{path}: cpu is missing; it must be {_FIELD_RULES['cpu'].expected}")
    return fields | {"cpu": fields["cpu"].lower()}


def _detect_host_profile() -> TargetProfile:
    machine = platform.machine()
    if platform.system() != "Linux" or machine not in ("x86_64", "aarch64"):
        raise E2vtsError(
            "--target host needs 64-bit Linux; any other target's bundle runs here with `e2vts spot --bundle`"
        )
    cpu = "generic"
    features = ["fp", "asimd"]
    if machine == "x86_64":
        host_features = read_cpu_features() or set()
        cpu = next(level for level, required in _X86_LEVEL_FEATURES.items() if host_features >= set(required))
        features = list(_X86_LEVEL_FEATURES[cpu])
    return TargetProfile(
        name="host",
        cpu=cpu,
        os="host",
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        description="This computer",
        machine=machine,
        features=features,
        memory_mb=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20,
        threads=HOST_THREAD_COUNT,
        weight_bits=7 if has_saturating_int8() else 8,
        power=dict(_HOST_POWER_MODEL),
    )
