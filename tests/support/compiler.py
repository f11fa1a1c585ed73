"""Stubs for testing the pass manager and the passes without trained weights."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from e2vts.compiler.graph.input_normalization import prepend_input_normalization
from e2vts.compiler.pipeline.context import PassContext
from e2vts.compiler.pipeline.datasets import EvaluationSet
from e2vts.compiler.pipeline.model import GraphModel
from e2vts.compiler.pipeline.results import SourceReport
from e2vts.compiler.pipeline.scores import Score
from e2vts.compiler.pipeline.stages import ensure_lowered
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec


def make_graph_model(task, width=16):
    """Return a model of three convolutions with random weights, named `conv0` to `conv2`."""
    rng = np.random.default_rng(0)
    if task == "detector":
        spec = DetectorSpec("db")
        height = "height"
        tail = [helper.make_node("Sigmoid", ["output2"], ["score"])]
        widths = (3, width, width, 1)
    else:
        spec = RecognizerSpec("abc")
        height = spec.height
        tail = [
            helper.make_node("ReduceMean", ["output2"], ["columns"], axes=[2], keepdims=0),
            helper.make_node("Transpose", ["columns"], ["logits"], perm=(0, 2, 1)),
        ]
        widths = (3, width, width, 4)
    nodes = []
    tensors = {}
    source = "image"
    for index in range(3):
        name = f"conv{index}"
        shape = (widths[index + 1], widths[index], 3, 3)
        tensors[f"{name}.weight"] = rng.normal(0, (9 * widths[index]) ** -0.5, shape).astype(np.float32)
        attributes = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [1, 1], "dilations": [1, 1]}
        nodes.append(
            helper.make_node("Conv", [source, f"{name}.weight"], [f"output{index}"], name, **attributes)
        )
        if index < 2:
            source = f"input{index + 1}"
            nodes.append(helper.make_node("Relu", [f"output{index}"], [source]))
    graph = helper.make_graph(
        nodes + tail,
        task,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, height, "width"])],
        [helper.make_tensor_value_info(tail[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in tensors.items()],
    )
    if task == "detector":
        graph = prepend_input_normalization(graph, (128,) * 3, (128,) * 3)
    return GraphModel(architecture="stub", spec=spec, graph=graph)


class StubEvaluator:
    """Scores a model with the given function, and the source model with 90. Intervals span 2 points."""

    source_score = 90.0
    size = 640
    source_defect = None
    test_offset = 0
    """Added to a compiled model's score on the test set."""

    def __init__(self, source_model, compute_score):
        self.source_model = ensure_lowered(source_model)
        self.validation_set = EvaluationSet(source_model.task, "validation", [], "stub validation data")
        self.test_set = EvaluationSet(source_model.task, "test", [], "stub test data")
        self._compute_score = compute_score

    def find_source_defect(self):
        return self.source_defect

    def compute_score(self, model):
        return self.measure_score(model, self.validation_set).points

    def is_drop_allowed(self, reference, candidate, allowed_drop):
        return self.compute_score(reference) - self.compute_score(candidate) <= allowed_drop

    def measure_score(self, model, dataset):
        points = self.source_score
        if model is not self.source_model:
            points = self._compute_score(model) + (self.test_offset if dataset is self.test_set else 0)
        return Score(points, points - 1, points + 1)


@dataclass
class StubDatasets:
    example: np.ndarray

    def build_calibration_inputs(self, spec, count, purpose=None):
        return [np.roll(self.example, index, axis=2) for index in range(min(count, 4))]


def make_context(model, compute_score=lambda model: 90.0):
    """Return a context whose source is `model`, and whose evaluator calls `compute_score`."""
    source = SimpleNamespace(
        task=model.task, name="stub", model=model, build_report=lambda: SourceReport("stub", "0" * 64, [])
    )
    return PassContext(source, StubDatasets(model.make_example_input()), StubEvaluator(model, compute_score))
