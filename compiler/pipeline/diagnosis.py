"""Checking that a source model works at all, on easy labeled text, and naming the likely cause if not."""

from collections.abc import Callable, Sequence

import numpy as np

from e2vts.models.data.examples import Scene, WordImage
from e2vts.runtime.geometry.overlap import compute_intersection_areas
from e2vts.runtime.geometry.quads import compute_areas
from e2vts.runtime.recognition.preprocessing import preprocess_crop
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.text.normalization import normalize_text

MIN_WORKING_FRACTION = 0.3
"""Of labeled words. A model that reads or finds fewer of them is taken to be broken."""

_MIN_WORD_COVERAGE = 0.5  # The fraction of a word's area inside predicted boxes at which it is found.
_MIN_TEXT_FRACTION = 0.1  # Of the predicted area. A padded box around a line holds several times this.
_MIN_BLANK_FRACTION = 0.4  # Of the time steps. No character of random words fills this many.
_PREPROCESSING_HINT = "the `mean`, `std` and `channel_order` in the TOML file beside the model"


def diagnose_recognizer(recognizer: Recognizer, words: Sequence[WordImage]) -> str | None:
    """Return what is wrong if `recognizer` reads under `MIN_WORKING_FRACTION` of `words`, else None."""
    readings = [recognizer.read_crop(word.load_image()).text for word in words]
    pairs = [
        (normalize_text(word.text), normalize_text(text)) for word, text in zip(words, readings, strict=True)
    ]
    errors = [index for index, (expected, actual) in enumerate(pairs) if expected != actual]
    correct_count = len(words) - len(errors)
    if correct_count >= MIN_WORKING_FRACTION * len(words):
        return None
    return (
        f"reads {correct_count} of {len(words)} clean words that its alphabet can spell "
        f"({words[errors[0]].text!r} as {readings[errors[0]]!r}); {_infer_cause(recognizer, words, pairs)}"
    )


def _infer_cause(recognizer: Recognizer, words: Sequence[WordImage], pairs: Sequence[tuple[str, str]]) -> str:
    """Explain the errors in `pairs`, the normalized (expected, actual) texts of `words`."""

    def is_true_for_majority(predicate: Callable[[str, str], bool]) -> bool:
        return 2 * sum(predicate(expected, actual) for expected, actual in pairs) > len(pairs)

    inputs = (preprocess_crop(word.load_image(), recognizer.spec)[None] for word in words)
    logits = np.concatenate([recognizer.model({"image": image})["logits"][0] for image in inputs])
    if not np.isfinite(logits).all():
        return "its outputs are not finite, so its weights are probably damaged"
    class_fractions = np.bincount(logits.argmax(1)) / len(logits)
    commonest_class = int(class_fractions.argmax())
    if class_fractions[commonest_class] == 1 or is_true_for_majority(lambda _, actual: not actual):
        return f"its output is nearly constant: check that it is trained, and {_PREPROCESSING_HINT}"
    if commonest_class and class_fractions[commonest_class] >= _MIN_BLANK_FRACTION:
        blank = '"last"' if commonest_class == logits.shape[1] - 1 else commonest_class
        return (
            f"class {commonest_class} fills {class_fractions[commonest_class]:.0%} of its time steps, so "
            f"that is probably the CTC blank: put `blank = {blank}` in the TOML file beside the model"
        )
    if is_true_for_majority(lambda expected, actual: actual == expected[::-1]):
        return "it gives the characters in reverse order"
    if is_true_for_majority(lambda expected, actual: len(actual) == len(expected)):
        return "the lengths are right, so the alphabet is probably not in class order: check --alphabet"
    return f"check --alphabet, and {_PREPROCESSING_HINT}"


def diagnose_detector(detect: Callable[[np.ndarray], np.ndarray], scenes: Sequence[Scene]) -> str | None:
    """Return what is wrong if `detect` does not localize the text of `scenes`, else None.

    The test is by area, so it also holds for a model that boxes whole lines.
    """
    word_count = found_count = 0
    predicted_area = text_area = 0.0
    for scene in scenes:
        quads = detect(scene.load_image())
        covered_areas = compute_intersection_areas(scene.quads, quads).sum(1)
        is_found = covered_areas > _MIN_WORD_COVERAGE * compute_areas(scene.quads)
        word_count += int(scene.is_scored.sum())
        found_count += int(is_found[scene.is_scored].sum())
        predicted_area += float(compute_areas(quads).sum())
        text_area += float(covered_areas.sum())
    if found_count < MIN_WORKING_FRACTION * word_count:
        symptom = f"finds {found_count} of {word_count} words in generated scenes"
    elif text_area < _MIN_TEXT_FRACTION * predicted_area:
        symptom = f"gives boxes of which only {text_area / predicted_area:.0%} of the area is text"
    else:
        return None
    return f"{symptom}; check that it is trained, and {_PREPROCESSING_HINT}"
