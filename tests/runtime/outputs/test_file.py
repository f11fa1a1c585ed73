import csv
import os

import pytest
from support.records import make_record

from e2vts.runtime import E2vtsError
from e2vts.runtime.outputs.base import OutputSettings
from e2vts.runtime.outputs.factory import open_outputs

STREAM_SETTINGS = OutputSettings(extra_columns=("run", "build"))


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def append_record(path, record, settings):
    with open_outputs([str(path)], settings) as output:
        output.write(record)


@pytest.mark.parametrize("operation", ["move", "move and create", "copy and truncate"])
def test_output_follows_the_path(tmp_path, operation):
    path = tmp_path / "words.csv"
    with open_outputs([str(path)], OutputSettings()) as output:
        output.write(make_record(1))
        if operation == "copy and truncate":
            (tmp_path / "old.csv").write_bytes(path.read_bytes())
            os.truncate(path, 0)
        else:
            path.rename(tmp_path / "old.csv")
        if operation == "move and create":
            path.touch()
        output.write(make_record(2))
    assert [row["text"] for row in read_rows(tmp_path / "old.csv")] == ["B-1"]
    assert [row["text"] for row in read_rows(path)] == ["B-2"]


def test_csv_has_optional_columns_only_if_the_run_produces_them(tmp_path):
    append_record(tmp_path / "image.csv", make_record(1), OutputSettings())
    append_record(tmp_path / "live.csv", make_record(1, run="r", build="b"), STREAM_SETTINGS)
    header = "source,text,confidence,x1,y1,x2,y2,x3,y3,x4,y4,track,start,end,time,utc"
    assert (tmp_path / "image.csv").read_text().splitlines()[0] == header
    assert (tmp_path / "live.csv").read_text().splitlines()[0] == f"{header},run,build"


def test_appended_rows_keep_the_columns_of_the_existing_file(tmp_path, caplog):
    narrow_path = tmp_path / "narrow.csv"
    wide_path = tmp_path / "wide.csv"
    append_record(narrow_path, make_record(1), OutputSettings())
    append_record(narrow_path, make_record(2, run="r", build="b"), STREAM_SETTINGS)
    append_record(wide_path, make_record(1, run="r", build="b"), STREAM_SETTINGS)
    append_record(wide_path, make_record(2), OutputSettings())
    assert [len(row) for row in csv.reader(narrow_path.read_text().splitlines())] == [16] * 3
    assert "narrow.csv has no column for run or build" in caplog.text
    assert [row["run"] for row in read_rows(wide_path)] == ["r", ""]


@pytest.mark.parametrize("content", ["shopping list\n", "\n\nnotes", "source,text\n"])
@pytest.mark.parametrize("name", ["words.csv", "words.jsonl"])
def test_file_with_other_content_is_left_unchanged(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(E2vtsError, match="something other"):
        append_record(tmp_path / name, make_record(1), OutputSettings())
    assert (tmp_path / name).read_text() == content
