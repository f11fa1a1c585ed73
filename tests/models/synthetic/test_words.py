import pytest

from e2vts.models.synthetic.fonts import FontSampler
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.text_sampler import TextSampler
from e2vts.runtime.specs import PRINTABLE_ASCII


@pytest.mark.parametrize(
    ("suffix", "held_out", "expected"), [(" ", False, True), (" ", True, False), ("", False, False)]
)
def test_only_training_crops_for_an_alphabet_with_a_space_hold_several_words(suffix, held_out, expected):
    texts = TextSampler(held_out=held_out, alphabet=PRINTABLE_ASCII + suffix)
    renderer = SyntheticDataGenerator(FontSampler(), texts).words
    rng = RandomGenerator(0)
    assert any(" " in renderer.render_word(rng).text for _ in range(150)) == expected
