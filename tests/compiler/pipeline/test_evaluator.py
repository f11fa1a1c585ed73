from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from e2vts.compiler.pipeline import evaluator as evaluator_module
from e2vts.compiler.pipeline.datasets import EvaluationSet
from e2vts.compiler.pipeline.evaluator import AccuracyEvaluator
from e2vts.compiler.pipeline.model import LoweredModel
from e2vts.models.data.examples import Scene, WordImage
from e2vts.runtime.geometry.quads import make_axis_aligned_quad, make_empty_quads
from e2vts.runtime.results import Reading
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

WORDS = [WordImage(np.full((8, 8, 3), index, np.uint8), f"w{index}") for index in range(10)]


@pytest.fixture(autouse=True)
def stub_inference(monkeypatch, empty_cache):
    """A model's one file lists its texts by gray level, separated by commas. A detector finds nothing."""

    def create_recognizer(model):
        texts = model.files[0].decode().split(",")
        return SimpleNamespace(read_crop=lambda crop: Reading(texts[crop[0, 0, 0]], 0.9))

    monkeypatch.setattr(evaluator_module, "create_recognizer", create_recognizer)
    detector = SimpleNamespace(detect=lambda _: make_empty_quads())
    monkeypatch.setattr(evaluator_module, "create_detector", lambda *_: detector)


def make_model(texts, spec=None):
    spec = spec or RecognizerSpec()
    return LoweredModel(
        architecture="stub", spec=spec, backend="onnx", weight_bits=8, files=(texts.encode(),)
    )


def create_evaluator(source, examples=WORDS, confirmation_examples=(), **fields):
    datasets = SimpleNamespace(
        build_evaluation_set=lambda _, role: EvaluationSet(source.task, role, examples, "10 words", **fields),
        generate_probe_words=lambda _: examples,
        generate_confirmation_set=lambda _: EvaluationSet(
            source.task, "confirmation", confirmation_examples, "more words"
        ),
    )
    source_file = SimpleNamespace(task=source.task, model=source, path=Path("stub.onnx"))
    return AccuracyEvaluator(source_file, datasets, 640, "key")


def test_working_source_is_scored_against_the_labels():
    evaluator = create_evaluator(make_model("w0,w1,w2,w3,w4,w5,w6,w7,x,"))
    with ThreadPoolExecutor(1) as executor:
        evaluator.prefetch_source_score(executor, thread_count=1)
        assert (evaluator.source_score, evaluator.validation_set.metric) == (80, "word accuracy")


def test_agreement_counts_only_words_that_the_source_reads():
    evaluator = create_evaluator(make_model("a,b,c,d,,,,,,"))
    assert evaluator.test_set.metric == "word agreement with the source model"
    assert evaluator.validation_set.description.startswith("4 of 10 words")
    assert evaluator.compute_score(make_model("a,,,,,,,,,")) == 25


@pytest.mark.parametrize(
    ("error_counts", "user_label_count", "expected"),
    [
        ((2, 60), 0, True),
        ((3, 6), 0, True),
        ((3, 12), 0, False),
        ((5, 0), 0, False),
        ((3, 0), 400, False),
    ],
)
def test_slight_excess_of_the_drop_is_measured_on_more_generated_examples(
    error_counts, user_label_count, expected
):
    """The candidate misreads `error_counts` of 400 validation and 1,200 confirmation words."""
    validation, confirmation = (
        [WORDS[0]] * error_count + [WORDS[1]] * (size - error_count)
        for error_count, size in zip(error_counts, (400, 1200), strict=True)
    )
    source = make_model("w0,w1")
    evaluator = create_evaluator(source, validation, confirmation, user_label_count=user_label_count)
    assert evaluator.is_drop_allowed(source, make_model("x,w1"), 0.7) == expected


def test_recognizer_that_reads_nothing_scores_zero():
    assert create_evaluator(make_model("," * 9)).source_score == 0


def test_detector_that_finds_nothing_scores_zero():
    scene = Scene.from_words(WORDS[0].source, [(make_axis_aligned_quad(0, 0, 8, 8), "word")])
    assert create_evaluator(make_model("", DetectorSpec("db")), [scene]).source_score == 0


@pytest.mark.parametrize(("user_label_count", "expected"), [(0, "defect"), (2, None), (10, "defect")])
def test_only_the_users_labels_can_outweigh_a_failure_on_generated_text(
    monkeypatch, user_label_count, expected
):
    monkeypatch.setattr(evaluator_module, "diagnose_recognizer", lambda *_: "defect")
    evaluator = create_evaluator(make_model("w0,w1,,,,,,,,"), user_label_count=user_label_count)
    assert evaluator.find_source_defect() == expected
