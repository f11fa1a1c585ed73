import cv2
import numpy as np
import pytest

from e2vts.models.synthetic.fonts import CAP_HEIGHT, load_held_out_fonts
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.special_fonts import DotMatrixFont, SegmentFont, StackedFont
from e2vts.models.synthetic.text_layout import render_line

FONT_FACTORIES = {
    "segments": SegmentFont,
    "5x7 dots": DotMatrixFont,
    "sampled dots": lambda rng: DotMatrixFont(rng, load_held_out_fonts()[0]),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", FONT_FACTORIES)
def test_display_digits_are_distinct_and_a_cap_height_tall(name, seed):
    font = FONT_FACTORIES[name](RandomGenerator(seed))
    masks = [font.get_glyph(digit).mask for digit in "0123456789"]
    assert len({mask.tobytes() for mask in masks}) == 10
    assert all(0.75 * CAP_HEIGHT < len(mask) < 1.25 * CAP_HEIGHT for mask in masks)
    assert font.can_render("-12.5") and not font.can_render("é")
    assert font.get_glyph(".").top > -0.45 * CAP_HEIGHT


def test_a_segment_display_lights_more_for_eight_than_for_one_and_has_no_w():
    font = SegmentFont(RandomGenerator(0))
    eight, one = (np.count_nonzero(font.get_glyph(digit).mask > 128) for digit in "81")
    assert eight > 2.3 * one and not font.can_render("W")


def test_a_stacked_line_rotated_clockwise_has_upright_characters():
    upright = load_held_out_fonts()[0]
    line = render_line(StackedFont(RandomGenerator(0), upright), ["f7"])
    column = cv2.rotate(line.mask, cv2.ROTATE_90_CLOCKWISE)
    rows = []
    for character in "F7":
        _, score, _, (_, row) = cv2.minMaxLoc(
            cv2.matchTemplate(column, upright.get_glyph(character).mask, cv2.TM_CCOEFF_NORMED)
        )
        assert score > 0.999
        rows.append(row)
    assert line.texts == ["F7"] and rows[0] + CAP_HEIGHT <= rows[1]
