from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.images import render_text_image

from e2vts.models.data.alphabets import LATIN_ALPHABET
from e2vts.models.training.self_training import build_label_filter, label_photos
from e2vts.runtime import Reading
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.specs import PRINTABLE_ASCII, RecognizerSpec


@pytest.mark.parametrize(
    ("texts", "confidence", "expected"),
    [
        (["Depot"] * 3, 0.9, ["Depot"]),
        (["Depot"] * 3, 0.6, []),
        (["Depot", "Depot", "Dapot"], 0.9, []),
        (["De"] * 3, 0.9, []),
        (["De\ufffdot"] * 3, 0.9, []),
    ],
    ids=["consistent", "low confidence", "inconsistent", "short", "unknown character"],
)
def test_only_confident_consistent_readings_become_labels(tmp_path, texts, confidence, expected):
    cv2.imwrite(str(photo := tmp_path / "photo.png"), render_text_image())
    readings = (Reading(text, confidence) for text in texts)
    detector = SimpleNamespace(detect=lambda _: np.array([make_axis_aligned_quad(20, 20, 120, 50)]))
    recognizer = SimpleNamespace(
        spec=RecognizerSpec(LATIN_ALPHABET), read_crop=lambda *_, **__: next(readings)
    )
    assert [word.text for word in label_photos([photo], detector, recognizer, LATIN_ALPHABET)] == expected


def test_an_ascii_teacher_is_not_trusted_on_words_that_may_have_accents():
    is_trusted = build_label_filter(PRINTABLE_ASCII, LATIN_ALPHABET)
    assert [is_trusted(text) for text in ("Window", "Fur", "Strasse", "Xqzt")] == [True, False, False, False]
