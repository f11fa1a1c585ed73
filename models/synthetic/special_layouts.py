"""Layouts beyond words and paragraphs: dense pages, tables, prices and lone characters."""

import numpy as np

from .fonts import CAP_HEIGHT, GlyphSource
from .rng import RandomGenerator
from .text_layout import TextLayoutSampler, TextMask, compose_masks, render_line, scale_text_mask

_DISTINCT_CELL_COUNT = 5
"""A page repeats this many lines, since rendering every word would dominate the time."""
_MAX_PAGE_WORD_COUNT = 260
"""Bounds the time to build a page's targets."""
_DIGITS = "011123456789"
"""The digit 1 is oversampled, since it is the hardest to tell from a line."""
_SINGLE_CHARACTERS = 2 * _DIGITS + "ABCDEFGHKMNPRST"


def sample_page(layouts: TextLayoutSampler, rng: RandomGenerator, extent: float, scale: float) -> TextMask:
    """Sample running text or a table of up to `extent` cap heights a side, at `scale` times `CAP_HEIGHT`."""
    is_table = rng.bernoulli(0.4)
    cap_height = scale * CAP_HEIGHT
    if is_table:
        font = layouts.fonts.sample_font(rng)
        case = rng.randrange(3)
        texts = [
            layouts.sample_renderable_text(font, rng, case)[:12] for _ in range(2 * _DISTINCT_CELL_COUNT)
        ]
        if rng.bernoulli(0.5):  # Quantities.
            texts[::2] = rng.choices(_DIGITS, k=_DISTINCT_CELL_COUNT)
        cells = [render_line(font, [text]) for text in texts]
    else:
        cells = layouts.sample_paragraph(rng, _DISTINCT_CELL_COUNT, min(extent, 32))
    cells = [scale_text_mask(cell, scale, scale) for cell in cells]
    cell_width = max(cell.mask.shape[1] for cell in cells)
    alignment = rng.choice((0, 0.5, 1)) if is_table else 0
    column_pitch = cell_width + round(cap_height * rng.uniform(0.9, 3))
    row_pitch = round(cap_height * (rng.uniform(1.5, 3) if is_table else rng.uniform(1.3, 2.1)))
    gaps = np.concatenate([cell.boxes[1:, 0] - cell.boxes[:-1, 2] for cell in cells])
    word_gap = round(gaps.mean() if len(gaps) else cap_height)
    width, height = (cap_height * extent * rng.uniform(0.5, 1.1) for _ in range(2))
    placements: list[tuple[TextMask, int, int]] = []
    word_count = 0
    x = y = 0
    while y < max(height, 2 * row_pitch) and (x or word_count < _MAX_PAGE_WORD_COUNT):
        cell = rng.choice(cells)
        indent = round(alignment * (cell_width - cell.mask.shape[1]))
        placements.append((cell, x + indent, y))
        word_count += len(cell.texts)
        x += column_pitch if is_table else cell.mask.shape[1] + word_gap
        if x > 0.8 * width:
            x, y = 0, y + row_pitch
    page = _compose_layouts(placements)
    if is_table and rng.bernoulli(0.5):
        thickness = max(1, round(cap_height * rng.uniform(0.03, 0.1)))
        row_offset = (row_pitch + max(len(cell.mask) for cell in cells)) // 2
        column_offset = column_pitch - round(0.5 * cap_height) - min(x for _, x, _ in placements)
        for step in range(thickness):
            page.mask[row_offset + step :: row_pitch] = 200
            page.mask[:, column_offset + step :: column_pitch] = 200
    return page


def sample_price_tag(layouts: TextLayoutSampler, rng: RandomGenerator) -> TextMask:
    """Lay out large units with small raised cents, which are two words."""
    font = layouts.fonts.sample_font(rng)
    scale = rng.uniform(0.35, 0.65)
    units = render_line(font, [str(rng.randrange(rng.choice((10, 10, 100))))])
    cents = scale_text_mask(
        render_line(font, [rng.choice(("99", "49", f"{rng.randrange(100):02}"))]), scale, scale
    )
    left = units.mask.shape[1] + rng.randint(2, 8)
    placements = [(units, 0, 0), (cents, left, rng.randint(-1, 1))]
    currency = rng.choice("€$£")
    if scale < 0.5 and font.can_render(currency) and rng.bernoulli(0.5):
        symbol = scale_text_mask(render_line(font, [currency]), 0.8 * scale, 0.8 * scale)
        placements.append((symbol, left, len(units.mask) - len(symbol.mask)))
    return _compose_layouts(placements)


def sample_raised_price(font: GlyphSource, rng: RandomGenerator) -> TextMask | None:
    """Lay out a price or discount whose sign or cents are small and raised, as one box.

    Raised cents follow a space in the text. Returns None if `font` lacks a character.
    """
    units = str(rng.randint(1, rng.choice((9, 49, 99, 999))))
    cents = rng.choice(("99", "49", "95", f"{rng.randrange(100):02}", f"{rng.randrange(100):02}"))
    currency = rng.choice("$$$€£")
    prefix, amount, suffix = rng.choice(
        (
            (currency, f"{units}.{cents}", ""),
            (currency, f"{units}.{cents}", ""),
            (currency, units, ""),
            (currency, units, f" {cents}"),
            ("", units, f" {cents}"),
            ("", f"{units},{cents}", "€"),
            ("", units[:2], "%"),
        )
    )
    text = prefix + amount + suffix
    if not font.can_render(text.replace(" ", "")):
        return None
    scale = rng.uniform(0.4, 0.7)
    parts = []
    left = 0
    for part, factor in ((prefix, scale), (amount, 1), (suffix.strip(), scale)):
        if part:
            mask = scale_text_mask(render_line(font, [part]), factor, factor).mask
            parts.append((mask, left, rng.randint(-1, 1)))
            left += mask.shape[1] + rng.randint(1, 4)
    mask = compose_masks(parts, np.zeros((0, 4)), []).mask
    return TextMask(mask, np.array([[0, 0, *mask.shape[::-1]]], np.float32), [text])


def sample_number(layouts: TextLayoutSampler, rng: RandomGenerator) -> TextMask:
    """Lay out a number of two digits, or an amount with its unit."""
    font = layouts.fonts.sample_font(rng)
    texts = layouts.texts.sample_amount_and_unit(rng)
    if rng.bernoulli(0.5) or not font.can_render("".join(texts)):
        texts = [f"{rng.randrange(100):02}"]
    return render_line(font, texts, gap=rng.uniform(0.33, 0.6))


def sample_single_character(layouts: TextLayoutSampler, rng: RandomGenerator) -> TextMask:
    """Lay out the digit or capital of a floor, a platform or a button."""
    while True:
        layout = render_line(layouts.fonts.sample_font(rng), [rng.choice(_SINGLE_CHARACTERS)])
        # A 1 that is a plain bar would teach the detector to box every pole.
        if layout.mask.mean() < 200:
            return layout


def _compose_layouts(placements: list[tuple[TextMask, int, int]]) -> TextMask:
    """Join layouts, each given with the x and y of its top left corner."""
    boxes = np.concatenate([layout.boxes + np.array([x, y, x, y]) for layout, x, y in placements])
    texts = [text for layout, _, _ in placements for text in layout.texts]
    return compose_masks([(layout.mask, x, y) for layout, x, y in placements], boxes, texts)
