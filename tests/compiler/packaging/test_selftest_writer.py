import json
from types import SimpleNamespace

import numpy as np
import pytest

from e2vts.compiler.packaging import selftest_writer
from e2vts.runtime import E2vtsError

RESULT = SimpleNamespace(example_images=[np.zeros((20, 900, 3), np.uint8), np.zeros((50, 1, 3), np.uint8)])


def record_answers(directory, monkeypatch, readable_name):
    """Record the answers of a bundle that reads one word in the sample `readable_name`, if it exists."""
    (directory / "selftest").mkdir()
    monkeypatch.setattr(selftest_writer, "Spotter", lambda path, threads: path / "selftest" / readable_name)
    monkeypatch.setattr(
        selftest_writer, "read_samples", lambda path: [{"text": "7"}] if path.exists() else []
    )
    selftest_writer.record_answers(directory, {"detector": RESULT, "recognizer": RESULT}, require_words=True)
    return json.loads((directory / "selftest/answers.json").read_text())


def test_validation_words_become_a_sample_if_the_standard_ones_give_no_word(tmp_path, monkeypatch):
    assert record_answers(tmp_path, monkeypatch, "words.png") == [{"text": "7"}]


def test_bundle_that_reads_no_sample_fails_the_build(tmp_path, monkeypatch):
    with pytest.raises(E2vtsError, match="read no word"):
        record_answers(tmp_path, monkeypatch, "missing.png")
