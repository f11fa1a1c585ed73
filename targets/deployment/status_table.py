"""Formatting the status of several devices as a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from e2vts.runtime.text.sanitization import escape_control_characters

_DURATION_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds in _DURATION_UNITS:
        if seconds >= 2 * unit_seconds:
            return f"{seconds // unit_seconds:.0f} {unit}"
    return f"{seconds:.0f} s"


def _format_throttling(status: Mapping[str, Any]) -> str:
    if status["throttling"]:
        return ", ".join(status["throttling"])
    return (
        f"earlier: {', '.join(status['throttling_since_boot'])}" if status["throttling_since_boot"] else "no"
    )


_COLUMNS: dict[str, tuple[str, Callable[[Mapping[str, Any]], str]]] = {
    "host": ("host", lambda status: status["host"]),
    "build": ("build", lambda status: status["build"]),
    "service": ("service", lambda status: status["service"]),
    "uptime": ("uptime_seconds", lambda status: _format_duration(status["uptime_seconds"])),
    "fps": ("frame_rate", lambda status: f"{status['frame_rate']:.1f}"),
    "image": ("image", lambda status: status["image"]),
    "last word": (
        "last_word",
        lambda status: f"{status['last_word']} ({_format_duration(status['last_word_age_seconds'])} ago)",
    ),
    "queued": ("queued_records", lambda status: str(status["queued_records"])),
    "temp": ("temperature_celsius", lambda status: f"{status['temperature_celsius']:.0f} °C"),
    "free disk": ("free_disk_bytes", lambda status: f"{status['free_disk_bytes'] / 1e9:.1f} GB"),
    "throttled": ("throttling", _format_throttling),
}
"""By heading: the key that must have a value, and the cell's formatter."""


def format_status_table(statuses: Sequence[Mapping[str, Any]]) -> str:
    """Return a heading and one aligned row for each status, with `-` for unknown values."""
    rows = [list(_COLUMNS)]
    for status in statuses:
        cells = (
            "-" if status.get(key) is None else format_cell(status) for key, format_cell in _COLUMNS.values()
        )
        rows.append([escape_control_characters(cell) for cell in cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
