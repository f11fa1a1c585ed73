from pathlib import Path

import pytest

from e2vts.targets.cache import ensure_cache_entry, get_cache_directory

pytestmark = pytest.mark.usefixtures("empty_cache")


def test_entry_is_populated_once():
    ensure_cache_entry("category", "key", lambda directory: (directory / "file").write_text("first"))
    entry = ensure_cache_entry("category", "key", lambda directory: (directory / "file").write_text("second"))
    assert (entry / "file").read_text() == "first"


def test_failed_population_leaves_no_entry():
    def write_and_fail(directory):
        (directory / "file").touch()
        raise RuntimeError

    with pytest.raises(RuntimeError):
        ensure_cache_entry("category", "key", write_and_fail)
    assert [path for path in get_cache_directory("category").iterdir() if path.is_dir()] == []


@pytest.mark.parametrize(
    "damage_entry",
    [
        lambda entry: (entry / "lib/file").write_text(""),
        lambda entry: (entry / "lib/file").write_text("con\0\0nt"),
        lambda entry: (entry / "lib/file").unlink(),
        lambda entry: entry.with_name("key.checksums").write_text(""),
    ],
    ids=["truncated", "overwritten", "deleted", "truncated checksums"],
)
def test_damaged_entry_is_recreated(damage_entry, caplog):
    def write_content(directory):
        (directory / "lib").mkdir()
        (directory / "lib/file").write_text("content")

    damage_entry(ensure_cache_entry("category", "key", write_content))
    assert (ensure_cache_entry("category", "key", write_content) / "lib/file").read_text() == "content"
    assert "is damaged; recreating it" in caplog.text


def test_full_disk_error_names_the_cache():
    with pytest.raises(OSError, match=r"No space left.*category/key"):
        ensure_cache_entry("category", "key", lambda _: Path("/dev/full").write_text("content"))
