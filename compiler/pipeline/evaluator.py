"""Scoring a model through the real runtime: on the validation set, and once on the test set."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from e2vts.models.data.examples import Scene, WordImage
from e2vts.models.evaluation.metrics import MatchCounts, compute_word_accuracy, match_words
from e2vts.models.registry import WEIGHTS_DIRECTORY, get_capabilities
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec
from e2vts.runtime.text.normalization import normalize_text

from ..progress import create_progress_bar, track_progress
from ..settings import MAX_QUANTIZATION_DROP
from ..threads import get_thread_count
from .cache import Cache, compute_key
from .datasets import MIN_LABEL_CONFIDENCE, BuildDatasets, EvaluationSet
from .diagnosis import MIN_WORKING_FRACTION, diagnose_detector, diagnose_recognizer
from .inference import create_detector, create_recognizer
from .model import AnyModel, LoweredModel
from .pretrained_scores import find_pretrained_score
from .scores import Score, compute_detection_score, compute_proportion_score
from .source import SourceModel
from .stages import ensure_lowered

logger = logging.getLogger("e2vts")

_CONFIRMATION_WORD_COUNT = 400  # One hard scene can fail the small probe, so a failure is confirmed on more.


class AccuracyEvaluator:
    """Computes detection F or word accuracy, from 0 to 100, and caches it by the model's content."""

    def __init__(self, source: SourceModel, datasets: BuildDatasets, size: int, input_key: str) -> None:
        """`size` caps the detector's long side. `input_key` identifies the other arguments and the code."""
        self.size = size
        self._source = source
        self._datasets = datasets
        self._input_key = input_key
        self._cache = Cache("points")
        self._prefetched_score: Future[Score] | None = None
        self._is_cancelled = threading.Event()

    @cached_property
    def source_model(self) -> LoweredModel:
        return ensure_lowered(self._source.model)

    @cached_property
    def source_score(self) -> float:
        return self.compute_score(self.source_model)

    @cached_property
    def validation_set(self) -> EvaluationSet:
        """The examples that passes make their choices on, and that the gate measures."""
        return self._select_labels(self._labeled_validation_set)

    @cached_property
    def test_set(self) -> EvaluationSet:
        """The examples for the final score. No pass may use them."""
        return self._select_labels(self._datasets.build_evaluation_set(self.source_model.spec, "test"))

    def compute_score(self, model: AnyModel) -> float:
        """Return the score of `model` on `validation_set`, in points (0 to 100)."""
        return self.measure_score(model, self.validation_set).points

    def is_drop_allowed(self, reference: AnyModel, candidate: AnyModel, allowed_drop: float) -> bool:
        """Return whether `candidate` scores at most `allowed_drop` points below `reference`.

        A few borderline examples can cause a slight excess. If the validation set is generated, a drop of up
        to `MAX_QUANTIZATION_DROP` is then measured on more examples.
        """
        drop = self.compute_score(reference) - self.compute_score(candidate)
        if allowed_drop < drop <= MAX_QUANTIZATION_DROP and (dataset := self._confirmation_set):
            before, after = (self.measure_score(model, dataset).points for model in (reference, candidate))
            weights = len(self.validation_set.examples), len(dataset.examples)
            drop = float(np.average((drop, before - after), weights=weights))
        return drop <= allowed_drop

    def measure_score(
        self, model: AnyModel, dataset: EvaluationSet, thread_count: int | None = None
    ) -> Score:
        """Return the score of `model` on `dataset` with its confidence interval."""
        model = ensure_lowered(model)
        if self._pretrained_score and model is self.source_model and dataset is self._labeled_validation_set:
            return self._pretrained_score
        key = compute_key(
            self._input_key, dataset.role, dataset.metric, dataset.description, model.spec, *model.files
        )
        score = self._cache.load(key)
        if score is None:
            score = self.evaluate_model(model, dataset, thread_count)
            self._cache.store(key, score)
        return score

    def find_source_defect(self) -> str | None:
        """Return why the source model is unusable, or None if it works.

        It works if it handles easy generated text or, being specialized, the user's labeled data.
        """
        key = compute_key(self._input_key, "defect")
        defect = self._cache.load(key)
        if defect is None:
            defect = "" if self._pretrained_score else self._diagnose_source() or ""
            if defect and self._is_accurate_on_user_labels():
                defect = ""
            self._cache.store(key, defect)
        return defect or None

    def prefetch_source_score(self, executor: Executor, thread_count: int) -> None:
        """Start scoring the source model on `executor`, so that other work overlaps it."""
        if not self._detects_lines:
            self._prefetched_score = executor.submit(
                self.measure_score, self.source_model, self._labeled_validation_set, thread_count
            )

    def cancel_prefetch(self) -> None:
        """Make any unfinished evaluation raise `CancelledError` at its next example."""
        self._is_cancelled.set()

    @cached_property
    def _labeled_validation_set(self) -> EvaluationSet:
        return self._datasets.build_evaluation_set(self.source_model.spec, "validation")

    @cached_property
    def _confirmation_set(self) -> EvaluationSet | None:
        validation_set = self._labeled_validation_set
        if validation_set.user_label_count or validation_set.is_agreement:
            return None
        return self._select_labels(self._datasets.generate_confirmation_set(self.source_model.spec))

    @cached_property
    def _pretrained_score(self) -> Score | None:
        if self._source.path.parent != WEIGHTS_DIRECTORY or self._source.companion_digests:
            return None
        return find_pretrained_score(self._source.digest, self.size, self._labeled_validation_set)

    @property
    def _detects_lines(self) -> bool:
        spec = self.source_model.spec
        return isinstance(spec, DetectorSpec) and get_capabilities(spec).output_granularity == "line"

    @cached_property
    def _suits_labels(self) -> bool:
        """Whether the source scores high enough on the labels for a loss of accuracy to show there."""
        if self._detects_lines:
            return False
        dataset = self._labeled_validation_set
        if self._prefetched_score:
            score = self._prefetched_score.result()
        else:
            score = self.measure_score(self.source_model, dataset)
        if score.points < 100 * MIN_WORKING_FRACTION:
            logger.warning(
                "the source %s scores only %.1f points of %s on %s",
                self._source.task,
                score.points,
                dataset.metric,
                dataset.description,
            )
        return score.points >= 100 * MIN_WORKING_FRACTION

    def _is_accurate_on_user_labels(self) -> bool:
        dataset = self._labeled_validation_set
        if not dataset.user_label_count:
            return False
        dataset = replace(
            dataset, examples=dataset.examples[: dataset.user_label_count], description="--data"
        )
        return self.measure_score(self.source_model, dataset).points >= 100 * MIN_WORKING_FRACTION

    def _diagnose_source(self) -> str | None:
        spec = self.source_model.spec
        if isinstance(spec, DetectorSpec):
            detector = create_detector(self.source_model, self.size, get_thread_count())
            if diagnose_detector(detector.detect, self._datasets.generate_probe_scenes(spec)) is None:
                return None
            scenes = self._datasets.generate_probe_scenes(spec, _CONFIRMATION_WORD_COUNT)
            return diagnose_detector(detector.detect, scenes)
        words = self._datasets.generate_probe_words(spec)
        return diagnose_recognizer(create_recognizer(self.source_model), words) if words else None

    def evaluate_model(
        self, model: LoweredModel, dataset: EvaluationSet, thread_count: int | None = None
    ) -> Score:
        """Do as `measure_score`, without any stored result."""
        thread_count = thread_count or get_thread_count()
        examples: list[Any] = dataset.examples
        with create_progress_bar(f"scoring the {model.task}", len(examples)) as bar:

            def predict[Result](function: Callable[[np.ndarray], Result], image: np.ndarray) -> Result:
                if self._is_cancelled.is_set():
                    raise CancelledError
                bar.update()
                return function(image)

            if isinstance(model.spec, RecognizerSpec):
                read_crop = create_recognizer(model).read_crop
                accuracy = compute_word_accuracy(
                    lambda crop: predict(read_crop, crop).text, examples, thread_count, model.spec.alphabet
                )
                return compute_proportion_score(accuracy, len(examples))
            detect = create_detector(model, self.size).detect

            def count_matches(scene: Scene) -> MatchCounts:
                return match_words(predict(detect, scene.load_image()), scene)[0]

            with ThreadPoolExecutor(thread_count) as executor:
                return compute_detection_score(list(executor.map(count_matches, examples)))

    def _select_labels(self, dataset: EvaluationSet) -> EvaluationSet:
        """Return `dataset` if its labels suit the source, or else with the source's predictions as labels.

        Only images in which the source finds text are kept. If there are none, the labels stay.
        """
        if self._suits_labels:
            return dataset
        images = (example.load_image() for example in dataset.examples)
        images_with_progress = track_progress(
            images, "labelling with the source model", len(dataset.examples)
        )
        examples: list[Scene] | list[WordImage]
        if self._source.task == "detector":
            detect = create_detector(self.source_model, self.size, get_thread_count()).detect
            detections = ((image, detect(image)) for image in images_with_progress)
            examples = [
                Scene(image, quads, ["text"] * len(quads)) for image, quads in detections if len(quads)
            ]
        else:
            read_crop = create_recognizer(self.source_model).read_crop
            readings = [(image, read_crop(image)) for image in images_with_progress]
            readings = [(image, reading) for image, reading in readings if normalize_text(reading.text)]
            # A low-confidence prediction changes under any perturbation, so it is no usable label.
            confidences = [reading.confidence for _, reading in readings]
            min_confidence = min(MIN_LABEL_CONFIDENCE, float(np.median(confidences or [0])))
            examples = [
                WordImage(image, reading.text)
                for image, reading in readings
                if reading.confidence >= min_confidence
            ]
        if not examples:
            return dataset
        description = f"{len(examples)} of {dataset.description}, where the source finds text"
        return EvaluationSet(dataset.task, dataset.role, examples, description, is_agreement=True)
