"""Formatting records as lines of JSON, CSV or a table."""

import csv
import io
import itertools
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..io.records import Record
from ..text.sanitization import escape_control_characters

OPTIONAL_COLUMNS = ("pattern", "run", "build")
"""Record keys that have a CSV column only in runs that can produce them."""
_CORNER_COLUMNS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
_CSV_COLUMNS = ("source", "text", "confidence", *_CORNER_COLUMNS, "track", "start", "end", "time", "utc")
# A spreadsheet evaluates cells with these prefixes. The apostrophe is the escape, so it is escaped too.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "'")


class RecordFormat(NamedTuple):
    format_line: Callable[[Record], str]
    header: str | None


def format_json_line(record: Record) -> str:
    """Return `record` as one line of JSON that has only printable characters."""
    line = json.dumps(record, ensure_ascii=False)
    return line if line.isprintable() else json.dumps(record)


def _create_csv_format(extra_columns: Sequence[str]) -> RecordFormat:
    columns = (*_CSV_COLUMNS, *extra_columns)

    def format_line(record: Record) -> str:
        cells = record | dict(zip(_CORNER_COLUMNS, itertools.chain(*record["quad"]), strict=True))
        for name in cells.keys() & {"source", "text", "pattern"}:
            prefix = "'" if cells[name].startswith(_FORMULA_PREFIXES) else ""
            cells[name] = prefix + escape_control_characters(cells[name])
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(cells.get(name, "") for name in columns)
        return line.getvalue()

    return RecordFormat(format_line, ",".join(columns))


def _create_table_format(extra_columns: Sequence[str]) -> RecordFormat:
    pattern_cell = "{5:<12} " if "pattern" in extra_columns else ""
    row = "{0:<24} {1:>5}  {2:<10} {3:<13} " + pattern_cell + "{4}"

    def format_line(record: Record) -> str:
        x, y = record["quad"][0]
        return row.format(
            escape_control_characters(record["text"]),
            f"{record['confidence']:.2f}",
            f"{x:.0f},{y:.0f}",
            f"{record['start']:.1f}-{record['end']:.1f}" if "track" in record else "",
            escape_control_characters(record["source"]),
            escape_control_characters(record.get("pattern", "")),
        )

    return RecordFormat(format_line, row.format("text", "conf", "at", "seconds", "source", "pattern"))


FORMATS: dict[str, Callable[[Sequence[str]], RecordFormat]] = {
    "jsonl": lambda _: RecordFormat(format_json_line, None),
    "csv": _create_csv_format,
    "table": _create_table_format,
}
"""Each format's factory, which takes the run's optional columns."""


def find_file_columns(format_name: str, first_line: str) -> list[str] | None:
    """Return the optional columns of a file that starts with `first_line`; None if it has another format."""
    if format_name == "jsonl":
        return list(OPTIONAL_COLUMNS) if first_line.startswith("{") else None
    names = first_line.split("," if format_name == "csv" else None)
    columns = [name for name in names if name in OPTIONAL_COLUMNS]
    return columns if first_line.startswith(FORMATS[format_name](columns).header or "") else None
