import pytest
from support.stub_video import SPEC, make_probabilities

from e2vts.runtime.recognition.ctc import decode_greedy
from e2vts.runtime.recognition.fusion import Posterior, fuse_readings


def make_posterior(text, alternatives=None):
    probabilities = make_probabilities(text, alternatives)
    reading = decode_greedy(probabilities, SPEC.alphabet)
    return Posterior(reading.text, reading.confidence, probabilities, SPEC.alphabet)


def test_posterior_gives_the_probability_of_another_text_without_case():
    posterior = make_posterior("Hall", {1: {"i": 0.2, "I": 0.1}})
    assert posterior.compute_probability("HILL") == pytest.approx(0.3, abs=1e-3)
    assert posterior.compute_probability("Hull") < 1e-4


def test_fusion_finds_a_word_that_no_reading_has():
    posteriors = [make_posterior("Llbrary", {1: {"i": 0.4}}), make_posterior("Librany", {5: {"r": 0.4}})]
    assert fuse_readings(posteriors)[0] == "Library"
    assert fuse_readings(posteriors, allow_new_text=False)[0] in ("Llbrary", "Librany")


def test_agreement_raises_the_confidence_and_conflict_lowers_it():
    doubtful = make_posterior("B-005", {4: {"6": 0.3}})
    agreeing = fuse_readings([doubtful, make_posterior("B-005", {0: {"8": 0.3}})])
    conflicting = fuse_readings([doubtful, make_posterior("8-005", {4: {"6": 0.4}})])
    assert agreeing[1] > doubtful.confidence > conflicting[1]


def test_empty_readings_are_ignored():
    assert fuse_readings([make_posterior("")]) == ("", 0)
    assert fuse_readings([make_posterior(""), make_posterior("EXIT")]) == ("EXIT", 1)


def test_fusion_favors_a_word_of_the_vocabulary():
    posteriors = [make_posterior("Ttem", {0: {"I": 0.2}}), make_posterior("Item", {0: {"T": 0.4}})]
    assert fuse_readings(posteriors)[0] == "Ttem"
    assert fuse_readings(posteriors, vocabulary={"Item"})[0] == "Item"


@pytest.mark.parametrize(("confidence", "expected"), [(0.98, "Harbour"), (0.6, "Harbou")])
def test_confident_reading_outweighs_one_that_lacks_its_last_letter(confidence, expected):
    probabilities = make_probabilities("Harbour")
    probabilities[-2] *= confidence
    probabilities[-2, 0] = 1 - confidence
    whole = Posterior("Harbour", confidence, probabilities, SPEC.alphabet)
    assert fuse_readings([make_posterior("Harbou"), whole])[0] == expected
