"""Scores on labeled word images and scenes."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from rapidfuzz.distance import Levenshtein

from e2vts.runtime.geometry.overlap import compute_intersection_areas
from e2vts.runtime.geometry.quads import compute_areas
from e2vts.runtime.results import Word
from e2vts.runtime.spotter import Spotter
from e2vts.runtime.text.normalization import normalize_text

from ..data.examples import IGNORED, UNTRANSCRIBED, Scene, WordImage
from .failures import Failure, FailureCallback, render_failure_crop
from .metrics import MatchCounts, MatchScores, compute_mean, match_words, split_scored_words, summarize_counts

_LENGTH_BINS = {"<=4": 4, "<=8": 8, ">8": np.inf}
"""Upper bounds in characters, from the E²VTS paper."""
_AREA_BINS = {"<=20": 20, "<=60": 60, ">60": np.inf}
"""Upper bounds in square pixels per character, from the E²VTS paper."""


class WordScores(TypedDict):
    count: int
    accuracy: float | None
    exact: float | None
    edit_distance: float | None


class SceneScores(TypedDict):
    count: int
    detection: MatchScores
    spotting: MatchScores | None
    """None if the labels are boxes without text."""
    iou: float | None
    iop: float | None
    iog: float | None
    edit_distance: float | None
    edit_distance_by_length: dict[str, float | None]
    edit_distance_by_area_per_character: dict[str, float | None]


class BestMatch(NamedTuple):
    """A labeled word compared with the prediction of the highest IoU, as in the E²VTS paper."""

    iou: float
    iop: float
    """Intersection over the prediction's area."""
    iog: float
    """Intersection over the ground truth's area."""
    edit_distance: int
    length: int
    area_per_character: float


def score_words(spotter: Spotter, words: Iterable[WordImage], on_failure: FailureCallback) -> WordScores:
    """Score the recognizer on `words`. Only `exact` takes case and punctuation into account."""
    distances = []
    is_exact = []
    for word in words:
        (reading,) = spotter.read([word.load_image()])
        distance = Levenshtein.distance(normalize_text(word.text), normalize_text(reading.text))
        distances.append(distance)
        is_exact.append(reading.text == word.text)
        if distance:
            severity = distance / max(3, len(word.text)) + reading.confidence
            on_failure(Failure(severity, word.name, word.text, reading.text, word.load_image))
    return {
        "count": len(distances),
        "accuracy": compute_mean(not distance for distance in distances),
        "exact": compute_mean(is_exact),
        "edit_distance": compute_mean(distances),
    }


def score_scenes(spotter: Spotter, scenes: Iterable[Scene], on_failure: FailureCallback) -> SceneScores:
    """Score detection and end-to-end spotting on `scenes`."""
    detection_counts = MatchCounts()
    spotting_counts = MatchCounts()
    matches: list[BestMatch] = []
    scene_count = 0
    has_transcriptions = has_plain_boxes = False
    for scene in scenes:
        scene_count += 1
        image = scene.load_image()
        quads = spotter.detect(image)
        words = spotter.spot(image, quads)
        detection_counts += match_words(quads, scene)[0]
        if UNTRANSCRIBED not in scene.texts or set(scene.texts) - {UNTRANSCRIBED, IGNORED}:
            spotting_counts += _count_spotted_words(words, scene, image, on_failure)
        has_transcriptions |= bool(set(scene.texts) - {UNTRANSCRIBED, IGNORED})
        has_plain_boxes |= UNTRANSCRIBED in scene.texts
        matches += _find_best_matches(words, scene, image, on_failure)
    return {
        "count": scene_count,
        "detection": summarize_counts(detection_counts),
        "spotting": summarize_counts(spotting_counts) if has_transcriptions or not has_plain_boxes else None,
        "iou": compute_mean(match.iou for match in matches),
        "iop": compute_mean(match.iop for match in matches),
        "iog": compute_mean(match.iog for match in matches),
        "edit_distance": compute_mean(match.edit_distance for match in matches),
        "edit_distance_by_length": _average_by_bin(matches, "length", _LENGTH_BINS),
        "edit_distance_by_area_per_character": _average_by_bin(matches, "area_per_character", _AREA_BINS),
    }


def _average_by_bin(
    matches: Sequence[BestMatch], field: str, upper_bounds: dict[str, float]
) -> dict[str, float | None]:
    """Return the mean edit distance of the `matches` in each bin of `field`."""
    bins = np.searchsorted(list(upper_bounds.values()), [getattr(match, field) for match in matches])
    distances = np.array([match.edit_distance for match in matches])
    return {name: compute_mean(distances[bins == index]) for index, name in enumerate(upper_bounds)}


def _count_spotted_words(
    words: list[Word], scene: Scene, image: np.ndarray, on_failure: FailureCallback
) -> MatchCounts:
    """Match by position and text, and report the predictions that overlap no label."""
    labels = zip(scene.quads, scene.texts, strict=True)
    ground_truth = Scene.from_words(
        image, [(quad, word) for quad, text in labels for word in split_scored_words(text) or [IGNORED]]
    )
    predicted = Scene.from_words(
        image, [(word.quad, text) for word in words for text in split_scored_words(word.text)]
    )
    overlaps_label = compute_intersection_areas(predicted.quads, scene.quads).any(1)
    for quad, text, overlaps in zip(predicted.quads, predicted.texts, overlaps_label, strict=True):
        if not overlaps:
            render_image = functools.partial(render_failure_crop, image, [], [quad])
            on_failure(Failure(1.0, scene.name, "", text, render_image))
    return match_words(predicted.quads, ground_truth, predicted.texts)[0]


def _find_best_matches(
    words: list[Word], scene: Scene, image: np.ndarray, on_failure: FailureCallback
) -> list[BestMatch]:
    """Return the best match of each labeled word, and report the missed and misread words."""
    predicted = Scene.from_words(image, [(word.quad, word.text) for word in words])
    predicted_areas = compute_areas(predicted.quads)
    intersection_matrix = compute_intersection_areas(scene.quads, predicted.quads)
    matches = []
    for quad, text, intersections in zip(scene.quads, scene.texts, intersection_matrix, strict=True):
        if text == UNTRANSCRIBED and not intersections.any():
            render_image = functools.partial(render_failure_crop, image, [quad], [])
            on_failure(Failure(1.0, scene.name, "(a box)", "", render_image))
        if not (label := normalize_text(text)):
            continue
        area = max(1.0, float(compute_areas(quad)))
        prediction = ""
        matched_quads = []
        iou = iop = iog = 0.0
        if intersections.any():
            ious = intersections / (area + predicted_areas - intersections)
            best = int(ious.argmax())
            prediction = predicted.texts[best]
            matched_quads = [predicted.quads[best]]
            iou = float(ious[best])
            iop = float(intersections[best] / predicted_areas[best])
            iog = float(intersections[best] / area)
        distance = Levenshtein.distance(label, normalize_text(prediction))
        matches.append(BestMatch(iou, iop, iog, distance, len(label), area / len(label)))
        if distance:  # Errors on large words rank first.
            severity = distance / max(3, len(label)) + min(1, area / len(label) / 1000)
            render_image = functools.partial(render_failure_crop, image, [quad], matched_quads)
            on_failure(Failure(severity, scene.name, text, prediction, render_image))
    return matches
