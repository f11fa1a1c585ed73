import csv
import json

from support.records import make_record

from e2vts.runtime.outputs.formats import FORMATS


def test_every_format_escapes_control_characters_and_formulas():
    record = make_record(1, source="a\x1b[2J\n\udcff.png", text='=SUM(A1),"x"', pattern="rack")
    lines = {name: create_format(["pattern"]).format_line(record) for name, create_format in FORMATS.items()}
    assert all(line.isprintable() and "rack" in line for line in lines.values())
    assert json.loads(lines["jsonl"]) == record
    assert next(csv.reader([lines["csv"]]))[1] == '\'=SUM(A1),"x"'
