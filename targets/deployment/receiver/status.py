"""Collecting the health of a device and of its service."""

import contextlib
import json
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from . import service
from .releases import ReleaseStore, get_build_id

_TEMPERATURE_PATH = Path("/sys/class/thermal/thermal_zone0/temp")  # Millidegrees Celsius.
_THROTTLING_CONDITIONS = ("under-voltage", "frequency capped", "throttled", "temperature limit")  # Bits 0-3.
_SINCE_BOOT_SHIFT = 16  # The same bits, for any time since boot.
_MAX_STATUS_AGE_SECONDS = 30  # The service rewrites its status file every two seconds.
_LIVE_FIELDS = ("source", "uptime_seconds", "frame_rate", "image", "records", "queued_records")


def collect_status(store: ReleaseStore, _request: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that `e2vts status` prints. Each is None if the device does not report it."""
    return {
        "build": get_build_id(store.require_current()),
        "previous_build": get_build_id(store.get_previous()),
        **_read_service_status(store.root),
        "temperature_celsius": _read_temperature(),
        **_read_throttling(),
        "free_disk_bytes": shutil.disk_usage(store.root).free,
    }


def _read_service_status(root: Path) -> dict[str, Any]:
    fields = dict.fromkeys(("service", *_LIVE_FIELDS, "last_word", "last_word_age_seconds"))
    if not service.runs_in_directory(service.read_unit(), root):
        return fields | {"service": "not installed"}
    unit_state = service.get_state()
    fields["service"] = {"inactive": "stopped", "activating": "starting"}.get(unit_state, unit_state)
    path = service.get_status_path(root)
    try:
        age = max(0, time.time() - path.stat().st_mtime)
        report = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return fields
    if report["last_word"] is not None:
        fields["last_word"] = report["last_word"]
        fields["last_word_age_seconds"] = round(report["last_word_age_seconds"] + age, 1)
    if unit_state != "active" or report["state"] == "stopped":
        return fields
    if age > _MAX_STATUS_AGE_SECONDS:
        return fields | {"service": "not responding"}
    return fields | {"service": report["state"]} | {name: report[name] for name in _LIVE_FIELDS}


def _read_temperature() -> float | None:
    with contextlib.suppress(OSError, ValueError):
        return round(int(_TEMPERATURE_PATH.read_bytes()) / 1000, 1)
    return None


def _read_throttling() -> dict[str, list[str] | None]:
    try:
        result = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True, timeout=5)
        flags = int(result.stdout.partition("=")[2], 16)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return {"throttling": None, "throttling_since_boot": None}
    return {
        key: [name for bit, name in enumerate(_THROTTLING_CONDITIONS) if flags >> (shift + bit) & 1]
        for key, shift in (("throttling", 0), ("throttling_since_boot", _SINCE_BOOT_SHIFT))
    }
