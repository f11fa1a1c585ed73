from e2vts.models.data.alphabets import LATIN_ALPHABET
from e2vts.models.synthetic.vocabulary import load_vocabulary


def test_held_out_words_are_excluded_from_training():
    training = load_vocabulary(LATIN_ALPHABET)
    held_out = load_vocabulary(LATIN_ALPHABET, held_out=True)
    for training_list, held_out_list in zip(training, held_out, strict=True):
        assert len(held_out_list.words) > 200 and set(training_list.words).isdisjoint(held_out_list.words)


def test_words_are_grouped_by_the_characters_that_they_need():
    vocabulary = load_vocabulary(LATIN_ALPHABET)
    assert all(word.isascii() for word in vocabulary.ascii.words)
    assert {"straße", "für"} <= set(vocabulary.extended.words)
    assert "улица" in vocabulary.foreign.words
