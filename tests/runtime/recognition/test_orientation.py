import numpy as np
import pytest
from support.stub_video import Sign, create_stub_pipeline, render_scene

from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.recognition.orientation import OrientationResolver
from e2vts.runtime.results import Reading


def read_still(image):
    pipeline = create_stub_pipeline(["GARDEN", "68", "89", "9606", "9096"])
    view = ArrayImage(image)
    return pipeline.read_words(view, pipeline.detect_text(view)), pipeline.stats.recognized_box_count


@pytest.mark.parametrize("quarter_turns", range(4))
def test_numbers_follow_their_neighbors(quarter_turns):
    scene = render_scene([Sign("GARDEN", 40, 40), Sign("68", 300, 60), Sign("9606", 200, 200)])
    words, _ = read_still(np.rot90(scene, quarter_turns))
    assert sorted(word.text for word in words) == ["68", "9606", "GARDEN"]
    for word in words:
        direction = np.sign((word.quad[1] - word.quad[0]).round())
        assert direction.tolist() == [[1, 0], [0, -1], [-1, 0], [0, 1]][quarter_turns]


def test_upright_image_costs_one_reading_per_box():
    assert read_still(render_scene([Sign("GARDEN", 40, 40), Sign("68", 300, 60)]))[1] == 2


def test_number_follows_the_nearer_of_two_opposite_words():
    upright = render_scene([Sign("GARDEN", 20, 20), Sign("68", 40, 70)])
    words, _ = read_still(np.hstack([upright, np.rot90(upright, 2)]))
    assert sorted(word.text for word in words) == ["68", "68", "GARDEN", "GARDEN"]


@pytest.mark.parametrize(
    ("upright", "turned", "expected"),
    [
        (Reading("666L", 0.7), Reading("1999", 0.99), "1999"),
        (Reading("906", 0.7), Reading("909", 0.99), "906"),
        (Reading("1047", 0.7), Reading("L401", 0.8), "1047"),
        (Reading("", 0), Reading("no", 0.99), ""),
    ],
)
def test_lone_box_is_turned_only_on_clear_evidence(upright, turned, expected):
    crop = np.zeros((2, 6, 3), np.uint8)
    crop[0] = 1
    resolver = OrientationResolver(lambda crops: [(upright if c[0].any() else turned, None) for c in crops])
    (box,) = resolver.read_boxes(make_axis_aligned_quad(0, 0, 90, 30)[None], [crop])
    assert box.reading.text == expected


def test_limited_search_turns_a_word_before_a_taller_short_number():
    crops = [np.full((2, width, 3), 0, np.uint8) for width in (3, 8)]
    for crop in crops:
        crop[0] = 1
    readings = {(3, True): Reading("89", 0.8), (3, False): Reading("68", 0.8)}
    readings |= {(8, True): Reading("", 0), (8, False): Reading("GARDEN", 0.99)}
    resolver = OrientationResolver(lambda crops: [(readings[c.shape[1], c[0].any()], None) for c in crops])
    quads = np.array([make_axis_aligned_quad(0, 0, 48, 32), make_axis_aligned_quad(0, 50, 120, 80)])
    boxes = resolver.read_boxes(quads, crops, max_search_count=1)
    assert [box.reading.text for box in boxes] == ["68", "GARDEN"]


@pytest.mark.parametrize(
    ("reading", "height", "expected_read_count"),
    [
        (Reading("Gardcn", 0.01), 30, 1),
        (Reading("666L", 0.5), 10, 1),
        (Reading("666L", 0.5), 30, 2),
        (Reading("", 0), 10, 2),
    ],
)
def test_after_upright_frames_a_blurred_word_is_not_read_upside_down(reading, height, expected_read_count):
    readings = []

    def read_crops(crops):
        readings.extend(reading if crop.any() else Reading("GARDEN", 0.99) for crop in crops)
        return [(result, None) for result in readings[len(readings) - len(crops) :]]

    resolver = OrientationResolver(read_crops)
    for value in (0, 0, 1):
        resolver.read_boxes(make_axis_aligned_quad(0, 0, 90, height)[None], [np.full((2, 6, 3), value)])
    assert len(readings) == 2 + expected_read_count
