"""Simulating graphs of one operator each, to fit the cycles of `compiler.cost.operators`' units."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from e2vts.compiler.backends.base import load_backend
from e2vts.compiler.cost.operators import Precisions, count_node_work, count_reshape_work
from e2vts.compiler.graph.editing import TO_NCHW, TO_NHWC, build_graph, get_initializers, make_value_info
from e2vts.compiler.graph.input_normalization import prepend_input_normalization
from e2vts.compiler.graph.layers import iter_layers
from e2vts.compiler.graph.session import create_shape_probe
from e2vts.compiler.graph.split import CARRIED_PREFIX
from e2vts.compiler.quantization.plan import QuantizationParams, QuantizationPlan, QuantizedWeights
from e2vts.runtime.errors import E2vtsError

from .fitting import fit_unit_cycles
from .simulator import ModelRun, simulate_models

_CONV_MACS = 3e6  # Large enough to dwarf the cost of a call, and small enough to emulate float quickly.
_MAX_PIXELS = 4096
# Input channels, filters, kernel side and stride.
_CONVS = (
    (16, 1, 1, 1), (24, 6, 1, 1), (48, 16, 1, 1), (40, 40, 1, 1), (96, 32, 1, 1), (80, 24, 1, 1),
    (160, 48, 1, 1), (128, 256, 1, 1), (8, 8, 3, 1), (16, 16, 3, 1), (24, 24, 3, 1), (32, 32, 3, 1),
    (40, 16, 3, 1), (48, 48, 3, 1), (20, 20, 3, 1), (77, 77, 3, 1), (16, 40, 3, 2), (40, 80, 3, 2),
    (24, 64, 5, 1), (64, 64, 3, 1), (64, 16, 3, 1), (80, 80, 3, 1), (96, 40, 3, 1), (128, 128, 3, 1),
    (160, 152, 3, 1), (72, 24, 3, 1), (3, 16, 3, 1), (3, 32, 3, 2), (3, 8, 3, 2), (3, 24, 5, 2),
    (3, 16, 5, 4), (3, 40, 6, 4), (3, 64, 3, 1), (3, 16, 7, 2), (3, 24, 7, 2), (3, 64, 7, 2),
)  # fmt: skip
_DEPTHWISE_CONVS = ((16, 3), (48, 3), (96, 5), (192, 3), (240, 5))  # Channels and kernel side.
_LSTMS = ((64, 32), (256, 48), (96, 80), (160, 128))  # Inputs and hidden units.
_MATMULS = ((64, 40), (256, 96), (96, 400), (120, 2000))  # Inputs and outputs.
_FEATURE_MAPS = ((1, 24, 32, 48), (1, 80, 16, 24))
_STEP_COUNT = 24
_MIN_DIFFERENCE = 0.01  # Of a graph's cycles; an operator that is fused into its baseline costs about this.


class _Case(NamedTuple):
    """A graph from `x` to `y`, or from the uint8 `image` to `y`."""

    nodes: Sequence[NodeProto]
    input_shape: tuple[int, ...]
    constants: dict[str, np.ndarray]
    precisions: Sequence[str] = ("int8", "float")
    reads_pixels: bool = False
    baseline: _Case | None = None
    """A graph whose work and cycles are subtracted."""


def fit_operator_cycles(cpu: str, backend: str) -> tuple[dict[str, float], float]:
    """Return the cycles of each unit on `cpu` with `backend`, and the fit's median relative error."""
    lowered = []
    for case in _generate_cases():
        for precision in case.precisions:
            try:
                lowered.append(
                    [_lower_case(part, precision, backend) for part in (case, case.baseline) if part]
                )
            except E2vtsError:  # The backend lacks this operator, so it is never priced.
                continue
    if backend == "tflite":  # ONNX Runtime keeps nothing that depends on the shape.
        for work, run in (parts[0] for parts in list(lowered) if parts[0][0]["int8.shallow_conv.taps"]):
            cropped = {name: np.ascontiguousarray(value[:, :4, :4]) for name, value in run.inputs.items()}
            lowered.append(
                [(work + count_reshape_work(work), run._replace(warm_up_inputs=cropped)), (work, run)]
            )
    simulated = iter(simulate_models(cpu, [run for parts in lowered for _, run in parts]))
    counts = []
    cycles = []
    for (work, _), *baseline in lowered:
        counts.append(work - baseline[0][0] if baseline else work)
        total = next(simulated)
        cycles.append(max(total - next(simulated), _MIN_DIFFERENCE * total) if baseline else total)
    table = fit_unit_cycles(counts, cycles)
    estimates = [sum(table[unit] * count for unit, count in work.items()) for work in counts]
    return table, float(np.median(np.abs(np.divide(estimates, cycles) - 1)))


def _generate_cases() -> Iterator[_Case]:
    rng = np.random.default_rng(0)
    all_precisions = ("int8", "dynamic", "float")

    def generate_weights(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, np.float32) / 16

    def make_conv(channel_count: int, filter_count: int, side: int, stride: int, group_count: int) -> _Case:
        weights = generate_weights(filter_count, channel_count // group_count, side, side)
        pixel_count = min(_MAX_PIXELS, _CONV_MACS / weights.size / min(group_count, 4))
        height = 4 * max(2, round(math.sqrt(pixel_count) / 4))
        attributes: dict[str, Any] = {
            "kernel_shape": [side] * 2,
            "strides": [stride] * 2,
            "group": group_count,
        }
        nodes = [
            helper.make_node("Conv", ["x", "w", "b"], ["sums"], pads=[(side - 1) // 2] * 4, **attributes),
            helper.make_node("Relu", ["sums"], ["y"]),
        ]
        shape = (1, channel_count, height * stride, height * stride)
        constants = {"w": weights, "b": generate_weights(filter_count)}
        return _Case(nodes, shape, constants, all_precisions, reads_pixels=channel_count == 3)

    def make_operator(op_type: str, inputs: Sequence[str] = ("features",), **attributes: Any) -> NodeProto:
        return helper.make_node(op_type, inputs, ["y"], **attributes)

    def make_producer(output: str) -> list[NodeProto]:
        return [
            helper.make_node("Conv", ["x", "w"], ["sums"], kernel_shape=[1, 1]),
            helper.make_node("Relu", ["sums"], [output]),
        ]

    yield from (make_conv(*conv, group_count=1) for conv in _CONVS)
    yield from (make_conv(count, count, side, 1, count) for count, side in _DEPTHWISE_CONVS)
    for input_size, size in _LSTMS:
        nodes = [
            helper.make_node(
                "LSTM", ["x", "w", "r", "b"], ["h"], direction="bidirectional", hidden_size=size
            ),
            helper.make_node("Transpose", ["h"], ["steps"], perm=(0, 2, 1, 3)),
            make_operator("Reshape", ["steps", "shape"]),
        ]
        constants = {
            "w": generate_weights(2, 4 * size, input_size),
            "r": generate_weights(2, 4 * size, size),
            "b": generate_weights(2, 8 * size),
            "shape": np.array([0, 0, -1]),
        }
        yield _Case(nodes, (_STEP_COUNT, 1, input_size), constants, ("dynamic", "float"))
    for shape in _MATMULS:
        matmul = make_operator("MatMul", ["x", "w"])
        yield _Case([matmul], (_STEP_COUNT, 1, shape[0]), {"w": generate_weights(*shape)}, all_precisions)
    doubling = {"scales": np.array([1, 1, 2, 2], np.float32)}
    operators = (
        make_operator("Add", ["features"] * 2),
        make_operator("Mul", ["features"] * 2),
        make_operator("Concat", ["features"] * 2, axis=1),
        make_operator("LeakyRelu"),
        make_operator("Sigmoid"),
        make_operator("GlobalAveragePool"),
        make_operator("MaxPool", kernel_shape=[2, 2], strides=[2, 2]),
        make_operator("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        make_operator("AveragePool", kernel_shape=[2, 2], strides=[2, 2]),
        make_operator("Resize", ["features", "", "scales"], mode="nearest"),
        make_operator("Resize", ["features", "", "scales"], mode="linear"),
    )
    # ONNX Runtime chooses these operators' layout and kernel by the convolution before them.
    for operator, (_, channel_count, *size) in itertools.product(operators, _FEATURE_MAPS):
        constants = doubling | {
            "w": np.linspace(-1, 1, channel_count * 8, dtype=np.float32).reshape(-1, 8, 1, 1)
        }
        baseline = _Case(make_producer("y"), (1, 8, *size), constants)
        yield baseline._replace(nodes=[*make_producer("features"), operator], baseline=baseline)
    yield _Case([make_operator("Add", ["x", "x"])], (1, 8, 2, 2), {})  # The cost of a call.
    chain = [
        helper.make_node("Add", [f"t{index}" if index else "x", "x"], [f"t{index + 1}"])
        for index in range(16)
    ]
    yield _Case([*chain, make_operator("Add", ["t16", "x"])], (1, 8, 2, 2), {})  # The cost of a node.
    yield _Case([make_operator("Transpose", ["x"], perm=(2, 0, 1))], (1, 160, 40), {}, ("float",))
    yield _Case([make_operator("Add", ["x", "x"])], _FEATURE_MAPS[0], {}, ("converted",))


def _lower_case(case: _Case, precision: str, backend: str) -> tuple[Counter[str], ModelRun]:
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, case.input_shape)]
    graph = build_graph(case.nodes, inputs, [make_value_info("y")], case.constants)
    example = np.random.default_rng(0).standard_normal(case.input_shape, np.float32)
    if case.reads_pixels:
        graph = prepend_input_normalization(graph, [128] * 3, [64] * 3)
        example = (128 + 30 * example.transpose(TO_NHWC)).clip(0, 255).astype(np.uint8, order="C")
    plan = _build_plan(graph, precision)
    shapes = create_shape_probe(graph)({graph.input[0].name: example})
    work = sum(count_node_work(graph, Precisions(plan.weights, plan.activations), shapes), Counter(calls=1))
    # Inside a network, feature maps already have the backend's layout and precision.
    if example.ndim == 4 and (backend == "tflite" or plan.activations):
        graph = _wrap_as_nhwc(graph, case.reads_pixels)
        example = example if case.reads_pixels else np.ascontiguousarray(example.transpose(TO_NHWC))
    input_name = graph.input[0].name
    model = load_backend(backend).lower_part(graph, plan, {input_name: example}).model
    if input_name.startswith(CARRIED_PREFIX) and input_name in plan.activations:
        example = (30 * example).astype(np.int8).view(np.uint8 if backend == "onnx" else np.int8)
    return work, ModelRun(backend, [model], {input_name: example})


def _build_plan(graph: GraphProto, precision: str) -> QuantizationPlan:
    """Plan `precision`, or with "converted" a float operator on an 8-bit input."""
    if precision == "float":
        return QuantizationPlan()
    weights = {layer.name: QuantizedWeights.from_float(layer.weights, 8) for layer in iter_layers(graph)}
    if precision == "dynamic":
        return QuantizationPlan(weights)
    input_params = QuantizationParams(1 / 64, 128)
    activations = dict.fromkeys(("x", CARRIED_PREFIX + "x", "pixels", "normalized_pixels"), input_params)
    for index, node in enumerate(graph.node):
        name = node.output[0]
        if precision == "converted" or node.op_type in ("Conv", "MatMul") or name in activations:
            continue
        if node.op_type in ("AveragePool", "MaxPool", "Relu", "Resize", "Sigmoid"):
            params = QuantizationParams(1 / 256, 0)
        else:
            params = QuantizationParams((2 + index) / 64, 120)
        activations |= dict.fromkeys((name, CARRIED_PREFIX + name), params)
    return QuantizationPlan(weights, activations)


def _wrap_as_nhwc(graph: GraphProto, reads_pixels: bool) -> GraphProto:
    """Give `graph` the NHWC output and input of a tensor that is carried between a detector's parts."""
    nodes = [*graph.node, helper.make_node("Transpose", ["y"], [CARRIED_PREFIX + "y"], perm=TO_NHWC)]
    inputs = list(graph.input)
    if not reads_pixels:
        nodes.insert(0, helper.make_node("Transpose", [CARRIED_PREFIX + "x"], ["x"], perm=TO_NCHW))
        channel_count = graph.input[0].type.tensor_type.shape.dim[1].dim_value
        shape: list[int | str] = [1, "rows", "columns", channel_count]
        inputs = [helper.make_tensor_value_info(CARRIED_PREFIX + "x", TensorProto.FLOAT, shape)]
    return build_graph(nodes, inputs, [make_value_info(CARRIED_PREFIX + "y")], get_initializers(graph))
