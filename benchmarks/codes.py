"""Generated codes such as B-005, in fonts left out of training: the fraction that is read exactly."""

import string
from collections.abc import Callable
from functools import partial

import click
import numpy as np

from e2vts.models.data.examples import WordImage
from e2vts.models.synthetic.augmentation import apply_camera_degradation
from e2vts.models.synthetic.colors import (
    blend_masked,
    render_gradient,
    sample_color,
    sample_contrasting_color,
)
from e2vts.models.synthetic.fonts import CAP_HEIGHT
from e2vts.models.synthetic.generator import TEST_SEVERITY, SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.text_layout import render_line
from e2vts.runtime import Spotter

from .common import build_bundle, print_table

type Renderer = Callable[[RandomGenerator, str], WordImage]
type TextSampler = Callable[[RandomGenerator], str]


def sample_letter_code(rng: RandomGenerator) -> str:
    """Sample three to five capitals, which the word prior can mistake for a common word."""
    return "".join(rng.choices(string.ascii_uppercase, k=rng.randint(3, 5)))


def render_plain_sign(generator: SyntheticDataGenerator, rng: RandomGenerator, text: str) -> WordImage:
    """Render horizontal text in one color on another, with camera blur and noise."""
    line = render_line(generator.layouts.fonts.sample_font(rng), [text])
    mask, background = np.pad(line.mask, round(CAP_HEIGHT * rng.uniform(0.05, 0.25))), sample_color(rng)
    height, width = mask.shape
    canvas = render_gradient(rng, background, width, height, 4)
    blend_masked(
        canvas, render_gradient(rng, sample_contrasting_color(rng, background), width, height, 4), mask
    )
    return WordImage(apply_camera_degradation(rng, canvas, CAP_HEIGHT, severity=TEST_SEVERITY), line.texts[0])


@click.command(help=__doc__)
@click.option("--count", default=3000)
def main(count: int) -> None:
    generator = SyntheticDataGenerator.for_testing()
    bundle = build_bundle()
    spotter = Spotter(bundle)

    def read_codes(render: Renderer, sample_text: TextSampler, reader: Spotter) -> list[tuple[str, str]]:
        rng = RandomGenerator("codes")
        codes = [render(rng, sample_text(rng)) for _ in range(count)]
        readings = reader.read([code.load_image() for code in codes])
        return [(reading.text, code.text) for reading, code in zip(readings, codes, strict=True)]

    def measure_accuracies(render: Renderer) -> list[float]:
        codes = read_codes(render, generator.layouts.texts.sample_code, spotter)
        columns = [
            codes,
            [(read.replace("O", "0"), text.replace("O", "0")) for read, text in codes],
            read_codes(render, sample_letter_code, spotter),
            read_codes(render, sample_letter_code, Spotter(bundle, word_prior=False)),
        ]
        return [sum(read == text for read, text in pairs) / count for pairs in columns]

    views = {
        "a plain sign": partial(render_plain_sign, generator),
        "some curved, outlined or on a pattern": partial(generator.words.render_word, severity=0),
        "also small, blurred or skewed": partial(generator.words.render_word, severity=TEST_SEVERITY),
    }
    rows = ([name, *measure_accuracies(render)] for name, render in views.items())
    print_table(["view", "read exactly", "if O may be 0", "only letters", "with `--no-word-prior`"], rows)


if __name__ == "__main__":
    main()
