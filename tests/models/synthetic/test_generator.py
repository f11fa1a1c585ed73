import pytest

from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator


@pytest.mark.parametrize(
    "alphabet", ["0123456789", "".join(map(chr, range(0x430, 0x450)))], ids=["digits", "ru"]
)
def test_test_words_are_in_the_models_alphabet(alphabet):
    words = SyntheticDataGenerator.for_testing(alphabet=alphabet).generate_test_words(RandomGenerator(0), 30)
    texts = [word.text for word in words]
    assert set("".join(texts)) <= set(alphabet) and len(set(texts)) > 20


def test_generation_ends_if_no_font_has_the_alphabet():
    generator = SyntheticDataGenerator.for_testing(alphabet="出口")
    (word,) = generator.generate_test_words(RandomGenerator(0), 1)
    assert word.text.isascii()
