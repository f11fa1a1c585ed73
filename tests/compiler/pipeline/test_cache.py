import pytest

from e2vts.compiler.pipeline.cache import (
    Cache,
    compute_code_key,
    compute_key,
    compute_source_key,
)


def test_tests_do_not_use_the_users_cache(shared_directory):
    Cache("steps").store("probe", 1)
    assert (shared_directory / "cache/steps/probe").is_file()


def test_stored_value_is_loaded(empty_cache):
    Cache("points").store("key", 0.0)
    assert Cache("points").load("key") == 0.0
    assert Cache("points").load("other") is None


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-1], lambda content: content.replace(b"aa", b"ab")],
)
def test_damaged_entry_is_discarded(empty_cache, damage):
    cache = Cache("steps")
    cache.store("key", "a" * 100)
    path = empty_cache / "steps/key"
    path.write_bytes(damage(path.read_bytes()))
    assert cache.load("key") is None
    assert "key" not in cache


def test_key_depends_on_the_boundaries_between_parts():
    assert compute_key(b"ab", b"c") != compute_key(b"a", b"bc")


def test_source_key_follows_nested_files(tmp_path):
    path = tmp_path / "package/module.py"
    path.parent.mkdir()
    path.write_text("A = 1")
    first_key = compute_source_key([tmp_path])
    path.write_text("A = 2")
    assert compute_source_key([tmp_path]) != first_key


def test_source_key_fails_without_source_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="no Python source files"):
        compute_source_key([tmp_path])
    assert len(compute_code_key()) == 32
