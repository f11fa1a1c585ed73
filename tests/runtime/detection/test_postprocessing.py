import numpy as np
import pytest

from e2vts.runtime.detection.postprocessing import (
    decode_db,
    decode_east,
    decode_east_with_doubtful_words,
    decode_grid,
)
from e2vts.runtime.geometry.quads import convert_quads_to_rboxes
from e2vts.runtime.specs import DetectorSpec


def test_grid_decoder_merges_duplicates_and_drops_low_scores():
    score = np.zeros((1, 1, 2, 4), np.float32)
    score[0, 0, 0] = 0.9, 0.9, 0, 0
    score[0, 0, 1, 3] = 0.6
    offsets = np.zeros((1, 2, 2, 4), np.float32)
    offsets[0, 0, 0, :2] = 0.4, -0.4  # Both cells predict a center near x = 32.
    sizes = np.broadcast_to(np.float32([40, 12])[:, None, None], (1, 2, 2, 4))
    maps = {"score": score, "offsets": offsets, "sizes": sizes}
    quads, scores = decode_grid(maps, (128, 64), DetectorSpec("grid"))
    assert scores == pytest.approx([0.9])
    assert convert_quads_to_rboxes(quads[0]) == pytest.approx([32, 16, 40, 12, 0], abs=1e-3)


@pytest.mark.parametrize("is_vertical", [False, True])
def test_db_decoder_unclips_along_the_long_side(is_vertical):
    score = np.zeros((128, 128), np.float32)
    score[60:70, 20:110] = 1
    score[5:7, 5:7] = 1  # Too small to be text.
    score = np.ascontiguousarray(score.T) if is_vertical else score
    (quad,), _ = decode_db({"score": score[None, None]}, (128, 128), DetectorSpec("db"))
    x, y, width, height, angle = convert_quads_to_rboxes(quad)
    padding = 90 * 10 / (90 + 10)
    assert (x, y, width, height) == pytest.approx((65, 65, 90 + 1.3 * padding, 10 + padding), abs=0.1)
    assert abs(np.sin(angle)) == pytest.approx(float(is_vertical), abs=1e-3)


def test_decoders_return_no_quads_for_empty_maps():
    maps = {name: np.zeros((1, 2, 8, 8), np.float32) for name in ("offsets", "sizes")}
    maps["score"] = np.zeros((1, 1, 8, 8), np.float32)
    for decode in (decode_db, decode_grid):
        assert decode(maps, (8, 8), DetectorSpec("db")).quads.shape == (0, 4, 2)


def test_doubtful_box_is_kept_only_if_it_is_as_long_as_a_word():
    score = np.zeros((1, 1, 16, 32), np.float32)
    score[..., 2:4, 2:10] = 0.9
    score[..., 8:10, 2:10] = 0.6  # A doubtful word.
    score[..., 12:14, 2:10] = 0.4  # Below the spec's threshold.
    score[..., 8:10, 20:22] = 0.6  # A doubtful square.
    axis = np.zeros((1, 2, 16, 32), np.float32)
    axis[:, 0] = 1
    maps = {"score": score, "distances": np.full((1, 4, 16, 32), 5, np.float32), "axis": axis}
    spec = DetectorSpec("east")
    quads, scores = decode_east_with_doubtful_words(maps, (128, 64), spec)
    assert scores == pytest.approx([0.9, 0.6])
    assert quads[:1] == pytest.approx(decode_east(maps, (128, 64), spec).quads)
    assert quads[1].mean(0) == pytest.approx((24, 36), abs=0.1)


@pytest.mark.parametrize(("axis_length", "expected"), [(1, (20, 16, np.pi / 4)), (0.1, (20, 24, 0))])
def test_box_of_unknown_axis_is_upright_and_holds_its_text_either_way(axis_length, expected):
    score = np.zeros((1, 1, 16, 16), np.float32)
    score[..., 8, 8] = 0.9
    axis = np.zeros((1, 2, 16, 16), np.float32)
    axis[:, 1] = axis_length
    distances = np.broadcast_to(np.float32([8, 10, 8, 10])[:, None, None], (1, 4, 16, 16))
    maps = {"score": score, "distances": distances, "axis": axis}
    (quad,), _ = decode_east(maps, (64, 64), DetectorSpec("east"))
    assert convert_quads_to_rboxes(quad)[2:] == pytest.approx(expected, abs=1e-3)
