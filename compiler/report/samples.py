"""Predictions of the source model and the compiled one on a few validation examples."""

import numpy as np

from e2vts.runtime.imaging.drawing import draw_annotations

from ..pipeline.datasets import EvaluationSet
from ..pipeline.evaluator import AccuracyEvaluator
from ..pipeline.inference import create_detector, create_recognizer
from ..pipeline.model import LoweredModel
from ..threads import get_thread_count
from .html import encode_image_uri

_SAMPLE_COUNTS = {"detector": 3, "recognizer": 24}  # About one screen of the report each.


def select_sample_images(dataset: EvaluationSet) -> list[np.ndarray]:
    return [example.load_image() for example in dataset.examples[: _SAMPLE_COUNTS[dataset.task]]]


def render_samples(
    model: LoweredModel, evaluator: AccuracyEvaluator, images: list[np.ndarray]
) -> list[dict[str, str]]:
    """Return "before" and "after" for each image: an annotated image's URI, or a text beside "image"."""
    samples = [{"image": encode_image_uri(image)} if model.task == "recognizer" else {} for image in images]
    for key, version in (("before", evaluator.source_model), ("after", model)):
        if model.task == "detector":
            detector = create_detector(version, evaluator.size, get_thread_count())
            for sample, image in zip(samples, images, strict=True):
                boxes = ((quad, "") for quad in detector.detect(image))
                sample[key] = encode_image_uri(draw_annotations(image, boxes))
        else:
            recognizer = create_recognizer(version)
            for sample, image in zip(samples, images, strict=True):
                sample[key] = recognizer.read_crop(image).text
    return samples
