import csv
import gzip
import json

from support.records import make_record

from e2vts.runtime.outputs.base import OutputSettings
from e2vts.runtime.outputs.factory import open_outputs


def write_records(path, numbers, **settings):
    with open_outputs([str(path)], OutputSettings(**settings)) as output:
        for number in numbers:
            output.write(make_record(number))


def read_segments(path):
    """Return the lines of each archive, oldest first, and then those of the current file."""
    archives = sorted(path.parent.glob(f"{path.stem}.0*.gz"))
    contents = [*(gzip.decompress(archive.read_bytes()) for archive in archives), path.read_bytes()]
    return [content.decode().splitlines() for content in contents]


def test_rotation_keeps_every_record_in_order_after_restarts(tmp_path):
    path = tmp_path / "words.csv"
    write_records(path, range(100), max_file_bytes=1000)
    write_records(path, range(100, 200), max_file_bytes=1000)
    segments = read_segments(path)
    assert len(segments) == len(list(tmp_path.iterdir())) > 10
    texts = [row["text"] for lines in segments for row in csv.DictReader(lines)]
    assert texts == [f"B-{number}" for number in range(200)]


def test_cap_deletes_only_the_oldest_archives(tmp_path):
    path = tmp_path / "words.jsonl"
    unrelated_paths = [tmp_path / name for name in ("words.1.jsonl.gz", "words.20270101.jsonl", "notes.txt")]
    for unrelated_path in unrelated_paths:
        unrelated_path.touch()
    write_records(path, range(500), max_total_bytes=4000)
    texts = [json.loads(line)["text"] for lines in read_segments(path) for line in lines]
    assert 50 < len(texts) < 500
    assert texts == [f"B-{number}" for number in range(500 - len(texts), 500)]
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 4000
    assert all(unrelated_path.exists() for unrelated_path in unrelated_paths)


def test_interrupted_compression_is_finished_at_the_next_start(tmp_path):
    (tmp_path / "words.000007-20270101T000000Z.jsonl").write_text('{"text": "old"}\n')
    (tmp_path / ".words.000007-20270101T000000Z.jsonl.gz.partial").write_text("half")
    write_records(tmp_path / "words.jsonl", [], max_file_bytes=1000)
    assert read_segments(tmp_path / "words.jsonl") == [['{"text": "old"}'], []]
    assert len(list(tmp_path.iterdir())) == 2
