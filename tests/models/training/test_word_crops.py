import numpy as np
import pytest

from e2vts.models.data.dataset import Dataset
from e2vts.models.data.examples import WordImage
from e2vts.models.training.sampling.word_crops import WordCropSampler


@pytest.mark.parametrize(
    ("alphabet", "expected"), [("abc", ["AB", "cab"]), ("abc,'", ["AB,", "ca'b"]), ("abc\ufffd", None)]
)
def test_real_words_lose_only_the_punctuation_that_the_alphabet_lacks(alphabet, expected):
    texts = ["AB,", "ca'b", "a+b", "dab", "!"]
    words = [WordImage(np.zeros((32, 64, 3), np.uint8), text) for text in texts]
    sampler = WordCropSampler(alphabet, Dataset(words=words), generator=None)
    assert [word_crop.text for word_crop in sampler.real.items] == (expected or texts)
