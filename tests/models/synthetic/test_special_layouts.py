import re

import numpy as np
import pytest

from e2vts.models.synthetic.fonts import load_held_out_fonts
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.special_layouts import (
    sample_page,
    sample_price_tag,
    sample_raised_price,
    sample_single_character,
)


@pytest.fixture(scope="module")
def layouts():
    return SyntheticDataGenerator.for_testing().layouts


def assert_boxes_hold_text(layout):
    assert len(layout.boxes) == len(layout.texts)
    for left, top, right, bottom in np.rint(layout.boxes).astype(int):
        assert left >= 0 and top >= 0 and right <= layout.mask.shape[1] and bottom <= len(layout.mask)
        assert layout.mask[top:bottom, left:right].any()


@pytest.mark.parametrize("seed", range(6))
def test_a_page_has_many_labeled_words(layouts, seed):
    page = sample_page(layouts, RandomGenerator(seed), extent=80, scale=0.5)
    assert len(page.texts) > 30
    assert_boxes_hold_text(page)


@pytest.mark.parametrize("seed", range(6))
def test_a_price_tag_has_small_cents_right_of_the_units(layouts, seed):
    tag = sample_price_tag(layouts, RandomGenerator(seed))
    units, cents = tag.boxes[:2]
    assert tag.texts[0].isdigit() and len(tag.texts[1]) == 2
    assert cents[0] > units[2] and cents[3] - cents[1] < 0.75 * (units[3] - units[1])
    assert_boxes_hold_text(tag)


def test_a_single_character_is_never_a_solid_bar(layouts):
    rng = RandomGenerator(0)
    for layout in (sample_single_character(layouts, rng) for _ in range(50)):
        assert len("".join(layout.texts)) == 1 and layout.mask.mean() < 200


@pytest.mark.parametrize("seed", range(8))
def test_a_raised_price_is_one_box_with_a_small_part_at_the_top(seed):
    font = next(font for font in load_held_out_fonts() if font.can_render("$€£%"))
    price = sample_raised_price(font, RandomGenerator(seed))
    (text,) = price.texts
    assert re.fullmatch(r"[$€£]?\d+([., ]\d\d)?[€%]?", text)
    assert_boxes_hold_text(price)
    raised_end = price.mask[:, -8:] if text[0].isdigit() else price.mask[:, :8]
    assert raised_end.any() and not raised_end[-4:].any()
