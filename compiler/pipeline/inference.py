"""Running a model at any stage through the runtime, with the target's arithmetic."""

import time

from e2vts.runtime import pipeline
from e2vts.runtime.backends import BackendSettings, Model, load_model
from e2vts.runtime.coded_model import decode_model
from e2vts.runtime.detection.detector import DEFAULT_SIZE, MultiScaleDetector
from e2vts.runtime.filters.early_exit import compose_with_early_exit
from e2vts.runtime.options import Options
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from .model import AnyModel
from .stages import ensure_lowered

_TIMED_RUN_COUNT = 3  # The minimum is reported, to exclude interference.


def load_sessions(model: AnyModel, thread_count: int = 1) -> list[Model]:
    """Return an inference session for each of the model's files, the head first."""
    model = ensure_lowered(model)
    settings = BackendSettings(thread_count, full_range_weights=model.weight_bits == 8)
    return [load_model(model.backend, decode_model(file), settings) for file in model.files]


def create_detector(model: AnyModel, size: int = DEFAULT_SIZE, thread_count: int = 1) -> MultiScaleDetector:
    """Return the runtime's detector with default options. `size` caps an input's long side, in pixels."""
    assert isinstance(model.spec, DetectorSpec)
    return pipeline.create_detector(load_sessions(model, thread_count), model.spec, size, Options())


def create_recognizer(model: AnyModel) -> Recognizer:
    """Return the runtime's recognizer on one thread."""
    assert isinstance(model.spec, RecognizerSpec)
    return Recognizer(load_sessions(model)[0], model.spec)


def measure_latency_ms(model: AnyModel) -> float:
    """Return the minimum CPU time for the large example input on one thread, after a warm-up run."""
    run_model = compose_with_early_exit(load_sessions(model))
    inputs = {"image": model.make_example_input(large=True)}
    run_model(inputs)
    durations = []
    for _ in range(_TIMED_RUN_COUNT):
        start = time.thread_time()
        run_model(inputs)
        durations.append(time.thread_time() - start)
    return 1000 * min(durations)
