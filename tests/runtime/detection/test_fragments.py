import numpy as np
import pytest

from e2vts.runtime.detection.fragments import join_fragments
from e2vts.runtime.geometry.quads import make_axis_aligned_quad, make_empty_quads


def make_quads(*rectangles, angle=0.0):
    rotation = np.float32([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.stack([make_axis_aligned_quad(*rectangle) for rectangle in rectangles]) @ rotation


@pytest.mark.parametrize("angle", [0, 0.5, -np.pi / 2])
def test_chain_of_overlapping_boxes_becomes_one(angle):
    quads = make_quads((300, 0, 420, 20), (0, 0, 160, 20), (40, 0, 320, 20), angle=angle)
    joined, scores = join_fragments(quads, np.array([0.7, 0.9, 0.8]))
    assert scores.tolist() == [0.9]
    np.testing.assert_allclose(joined, make_quads((0, 0, 420, 20), angle=angle), atol=1e-3)


@pytest.mark.parametrize(
    "neighbor",
    [(156, 0, 300, 20), (170, 0, 300, 20), (20, 14, 180, 34), (130, -10, 300, 30), (140, 0, 175, 20)],
    ids=["touching", "separate", "next line", "taller", "short"],
)
def test_neighboring_words_stay_separate(neighbor):
    quads = make_quads((0, 0, 160, 20), neighbor)
    np.testing.assert_array_equal(join_fragments(quads, np.ones(2))[0], quads)


def test_empty_input_is_returned():
    assert join_fragments(make_empty_quads(), np.zeros(0))[0].shape == (0, 4, 2)
