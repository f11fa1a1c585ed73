"""Converting the time columns of a power log to Unix seconds."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import E2vtsError
from .log_columns import SELECTION_HINT, LogColumn, split_words
from .number_parsing import parse_number

_MIN_UNIX_SECONDS = 1e9  # September 2001. Smaller numbers count from the log's start time.
_MAX_CLOCK_DIFFERENCE_SECONDS = 1.0  # Between two columns of the same clock, one of which is truncated.


class Timestamps(NamedTuple):
    description: str
    seconds: np.ndarray
    """Unix seconds, one for each row."""
    is_zoned: bool
    """Whether the values are independent of this computer's time zone."""


def parse_start_time(preamble: Sequence[str]) -> float | None:
    """Return the Unix time of a `Start Time` line, which Yokogawa's meters write in local time."""
    for line in preamble:
        numbers = re.findall(r"\d+", line)
        if line.strip('" ').lower().startswith("start time") and len(numbers) >= 6:
            year, month, day, hour, minute, second = map(int, numbers[:6])
            if re.search(r"\d\s*pm\b", line, re.I):
                hour = hour % 12 + 12
            elif re.search(r"\d\s*am\b", line, re.I):
                hour %= 12
            try:
                if len(numbers[0]) == 4:
                    return datetime.datetime(year, month, day, hour, minute, second).timestamp()
            except ValueError:
                pass
            raise E2vtsError(f"write {line.strip()!r} as Start Time,2026,12,31,23,59,59")
    return None


def read_timestamps(
    rows: Mapping[int, Sequence[str]], candidates: Sequence[LogColumn], start_time: float | None
) -> Timestamps:
    """Return the times of `rows`, which are keyed by line number, from the finest of `candidates`.

    Raises:
        E2vtsError: No candidate holds absolute times, or two that do disagree.
    """
    first_row = next(iter(rows.values()))
    dates = [column for column in candidates if re.fullmatch(r"\d+[-/.]\d+[-/.]\d+", first_row[column.index])]
    times_of_day = [column for column in candidates if re.match(r"\d\d?:\d\d", first_row[column.index])]
    groups = [[column] for column in candidates if column not in dates]
    groups = [[date, time] for date in dates for time in times_of_day] + groups or [[dates[0]]]
    clocks = []
    errors = []
    for group in groups:
        try:
            clocks.append(_parse_columns(rows, group, start_time))
        except E2vtsError as error:
            errors.append(error)
    if not clocks:
        raise errors[0]
    clocks = [clock for clock in clocks if clock.is_zoned] or clocks
    finest = max(clocks, key=lambda clock: len(np.unique(clock.seconds)))
    for clock in clocks:
        if np.abs(clock.seconds - finest.seconds).max() > _MAX_CLOCK_DIFFERENCE_SECONDS:
            raise E2vtsError(
                f"the times in {finest.description} and {clock.description} differ; {SELECTION_HINT}"
            )
    return finest


def _parse_columns(
    rows: Mapping[int, Sequence[str]], columns: Sequence[LogColumn], start_time: float | None
) -> Timestamps:
    is_utc = any({"utc", "gmt"} & set(split_words(column.name)) for column in columns)
    seconds = []
    is_zoned = True
    for line_number, row in rows.items():
        text = " ".join(row[column.index] for column in columns)
        number = parse_number(text)
        if number is None:
            timestamp = _parse_datetime(text, line_number)
            if is_utc and timestamp.tzinfo is None:
                timestamp = timestamp.replace(tzinfo=datetime.UTC)
            is_zoned &= timestamp.tzinfo is not None
            seconds.append(timestamp.timestamp())
        elif number * columns[0].factor >= _MIN_UNIX_SECONDS:
            while number >= 1000 * _MIN_UNIX_SECONDS:  # Milliseconds, microseconds or nanoseconds.
                number /= 1000
            seconds.append(number)
        elif start_time is not None:
            is_zoned = False
            seconds.append(start_time + number * columns[0].factor)
        else:
            raise E2vtsError(
                f"line {line_number}: the time {text} counts from an unknown start; "
                "write times as 2026-12-31 23:59:59.5 or, for elapsed seconds, "
                "add a line `Start Time,2026,12,31,23,59,59` above the header"
            )
    return Timestamps(" with ".join(repr(column.name) for column in columns), np.array(seconds), is_zoned)


def _parse_datetime(text: str, line_number: int) -> datetime.datetime:
    # Spreadsheets drop leading zeros. The year must come first, since other orders are ambiguous.
    padded = re.sub(r"(?<=[-/ T])(\d)(?=[-/ T:])", r"0\1", text).replace("/", "-")
    try:
        return datetime.datetime.fromisoformat(re.sub(r"\s*UTC$", "Z", padded))
    except ValueError:
        raise E2vtsError(
            f"line {line_number}: write the time {text!r} as 2026-12-31 23:59:59.5, or in Unix seconds"
        ) from None
