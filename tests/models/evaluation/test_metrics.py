import numpy as np
import pytest
from support.images import render_text_image

from e2vts.models.data.examples import Scene, WordImage
from e2vts.models.evaluation.metrics import MatchCounts, compute_word_accuracy, match_words
from e2vts.runtime.geometry.quads import make_axis_aligned_quad


def test_matching_is_one_to_one_and_excuses_ignored_regions():
    boxes = np.array([make_axis_aligned_quad(x, 0, x + 50, 20) for x in (0, 100, 200, 300)])
    truth = Scene(render_text_image(), boxes[:3], ["One", "two", "###"])
    assert match_words(boxes[[0, 0, 2, 3]], truth)[0] == MatchCounts(
        true_positives=1, prediction_count=3, ground_truth_count=2
    )
    assert match_words(boxes[:2], truth, ["ONE!", "too"])[0] == MatchCounts(
        true_positives=1, prediction_count=2, ground_truth_count=2
    )
    assert MatchCounts(1, 3, 2).f_score == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("prediction", "alphabet", "expected"), [("kase", "aeks", 1), ("kase", "aäeks", 0), ("KÄSE!", "aäeks", 1)]
)
def test_word_accuracy_compares_only_the_accents_in_the_alphabet(prediction, alphabet, expected):
    words = [WordImage(render_text_image(), "Ka\u0308se")]
    assert compute_word_accuracy(lambda _: prediction, words, alphabet=alphabet) == expected
