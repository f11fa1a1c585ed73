import re

from e2vts.targets.deployment.status_table import format_status_table


def test_table_aligns_known_values_and_marks_unknown_ones():
    status = {
        "host": "aisle1",
        "build": "0123456789ab",
        "service": "running",
        "uptime_seconds": 3 * 86_400,
        "frame_rate": 14.96,
        "image": "frozen",
        "last_word": "B-7\x1b",
        "last_word_age_seconds": 200,
        "queued_records": 0,
        "temperature_celsius": 61.3,
        "free_disk_bytes": 2_500_000_000,
        "throttling": [],
        "throttling_since_boot": ["under-voltage"],
    }
    heading, first, second = format_status_table([status, {"host": "aisle2"}]).splitlines()
    assert re.sub("  +", "|", first) == (
        r"aisle1|0123456789ab|running|3 d|15.0|frozen|B-7\x1b (3 min ago)|0|61 °C|2.5 GB|"
        "earlier: under-voltage"
    )
    assert heading.index("image") == first.index("frozen")
    assert second.split() == ["aisle2", *["-"] * 10]
