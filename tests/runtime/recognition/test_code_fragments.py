from dataclasses import replace

import numpy as np
import pytest
from support.stub_video import (
    SPEC,
    Sign,
    create_stub_pipeline,
    find_ink_boxes,
    make_probabilities,
    render_scene,
)

from e2vts.runtime.geometry.quads import make_axis_aligned_quad, rotate_corner_order
from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.recognition.code_fragments import group_code_fragments
from e2vts.runtime.recognition.recognizer import Recognizer


def make_row(count, gap, last_height=20):
    """Return `count` boxes of 50 by 20 pixels, `gap` pixels apart."""
    heights = [20] * (count - 1) + [last_height]
    lefts = np.arange(count) * (50 + gap)
    return np.array([make_axis_aligned_quad(x, 0, x + 50, h) for x, h in zip(lefts, heights, strict=True)])


@pytest.mark.parametrize("gap", [-8, 0, 4])
@pytest.mark.parametrize("texts", [["AB8", "188"], ["AB", "188"], ["2,", "49"], ["A-", "98-", "10"]])
def test_adjacent_parts_of_a_code_are_grouped(texts, gap):
    assert group_code_fragments(make_row(len(texts), gap), texts) == [list(range(len(texts)))]


def test_upside_down_fragments_are_grouped_in_reading_order():
    assert group_code_fragments(rotate_corner_order(make_row(2, 0), 2), ["188", "AB8"]) == [[1, 0]]


@pytest.mark.parametrize(
    ("quads", "texts"),
    [
        (make_row(2, 7), ["0800", "123"]),
        (make_row(2, 0), ["GATE", "12"]),
        (make_row(2, 0), ["2", "OFF"]),
        (make_row(2, 0, last_height=12), ["3", "99"]),
    ],
    ids=["space", "word", "unit", "raised cents"],
)
def test_other_neighbors_stay_apart(quads, texts):
    assert group_code_fragments(quads, texts) == []


@pytest.mark.parametrize(
    ("legible_texts", "options", "expected"),
    [
        (["235", "789", "235789"], {}, ["235789"]),
        (["235", "789", "235789"], {"pattern": r"\d{6}"}, ["235789"]),
        (["235", "789"], {}, ["235", "789"]),
    ],
)
def test_fragments_are_replaced_only_by_a_legible_whole(legible_texts, options, expected):
    view = ArrayImage(render_scene([Sign("235789", 100, 100)]))
    (((left, top), _, (right, bottom), _),) = find_ink_boxes(view.get_luma(1))
    middle = (left + right) / 2
    quads = np.array(
        [make_axis_aligned_quad(a, top, b, bottom) for a, b in ((left, middle - 1), (middle + 1, right))]
    )
    words = create_stub_pipeline(legible_texts, **options).read_words(view, quads)
    assert [word.text for word in words] == expected


@pytest.mark.parametrize(("gap", "expected"), [(12, [[0, 1]]), (16, [])])
def test_wider_gap_is_left_to_a_recognizer_that_reads_spaces(gap, expected):
    assert group_code_fragments(make_row(2, gap), ["9", "99"], reads_spaces=True) == expected


@pytest.mark.parametrize(
    ("first_text", "expected"), [("1,05", ["1,05", "kg"]), ("1,00", ["1,00", "5", "kg"])]
)
def test_split_word_that_repeats_the_end_of_an_overlapping_word_is_dropped(first_text, expected):
    spec = replace(SPEC, alphabet=SPEC.alphabet + " ", is_word_model=True)
    outputs = (make_probabilities(text, alphabet=spec.alphabet)[None] for text in (first_text, "5 kg", ""))
    pipeline = create_stub_pipeline([])
    pipeline.recognizer = Recognizer(lambda _: {"logits": next(outputs)}, spec)
    quads = np.array([make_axis_aligned_quad(left, 10, left + 80, 40) for left in (10, 65)])
    assert [word.text for word in pipeline.read_words(ArrayImage(render_scene([])), quads)] == expected


def test_gap_of_a_monospaced_comma_is_measured_against_the_taller_box():
    quads = np.array([make_axis_aligned_quad(0, 2, 23, 21), make_axis_aligned_quad(39, 0, 80, 24)])
    assert group_code_fragments(quads, ["9", "99"], reads_spaces=True) == [[0, 1]]
