"""Adapting a CTC recognizer's graph to the runtime: signed BGR in, and (N, T, classes) with blank 0 out."""

import numpy as np
from onnx import GraphProto, helper

from e2vts.models.data.alphabets import check_alphabet_length, encode_entries
from e2vts.models.importers.description import ModelDescription
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.recognition.ctc import compute_softmax
from e2vts.runtime.specs import RecognizerSpec

from .editing import build_graph, get_initializers, make_value_info, rename_tensors
from .input_normalization import reverse_input_channels
from .probe_image import render_probe_image
from .session import create_session

_EXTRA_WIDTH = 16  # Pixels, for models with a dynamic width. Empirical, on PP-OCR.


def import_recognizer(
    graph: GraphProto,
    input_shape: tuple[int, ...],
    fixed_width: int | None,
    alphabet: str,
    description: ModelDescription,
) -> tuple[RecognizerSpec, GraphProto]:
    """`graph` has one NCHW input that accepts `input_shape`, and one output of rank 3."""
    description.reject_keys(("threshold", "distance_order"), "a recognizer")
    _, channel_count, height, width = input_shape
    if description.channel_order == "rgb" and channel_count == 3:
        graph = reverse_input_channels(graph)
    graph = _prepend_normalization(graph, channel_count, description)
    pixels = render_probe_image(height, width, height // 2).transpose(2, 0, 1)[None, :channel_count]
    (scores,) = create_session(graph)({"image": pixels / np.float32(127.5) - 1}).values()
    alphabet, long_entries = encode_entries(alphabet)
    layout = description.output_layout or _detect_layout(scores.shape, len(alphabet))
    permutation = [layout.index(axis) for axis in "ntc"]
    if scores.shape[permutation[0]] != 1:
        raise E2vtsError(
            f"output_layout {layout!r} does not fit its output shape for one image, {scores.shape}"
        )
    scores = scores.transpose(permutation)[0]
    class_count = scores.shape[1]
    if alphabet and len(alphabet) == class_count - 2:
        alphabet += " "  # PP-OCR's dictionaries omit the space.
    is_softmax = bool(scores.min() >= 0 and np.allclose(scores.sum(-1), 1, atol=1e-3))
    spec = RecognizerSpec(
        check_alphabet_length(alphabet, class_count),
        height=height,
        width=fixed_width,
        extra_width=_EXTRA_WIDTH,
        colour="grey" if channel_count == 1 else "bgr",
        normalisation="signed",
        probabilities=is_softmax,
        long_entries=long_entries,
    )
    blank = description.blank
    if blank is None:
        # The blank takes most time steps of a short word.
        blank = -1 if (scores if is_softmax else compute_softmax(scores))[:, -1].mean() > 0.5 else 0
    if not -class_count <= blank < class_count:
        raise E2vtsError(f"blank is {blank}, but the model has {class_count} classes")
    return spec, _append_output(graph, permutation, blank % class_count, class_count)


def _detect_layout(shape: tuple[int, ...], alphabet_length: int) -> str:
    class_counts = (alphabet_length + 1, alphabet_length + 2)
    if shape[0] != 1:
        return "tnc"
    return "nct" if shape[1] in class_counts and shape[2] not in class_counts else "ntc"


def _prepend_normalization(
    graph: GraphProto, channel_count: int, description: ModelDescription
) -> GraphProto:
    """Convert the runtime's input, from -1 to 1, to the description's mean and standard deviation."""
    mean, std = (
        np.array(values or (0.5,) * 3, np.float32)[:: -1 if description.channel_order == "rgb" else 1][
            :channel_count
        ]
        for values in (description.mean, description.std)
    )
    if (mean == 0.5).all() and (std == 0.5).all():
        return graph
    constants = {
        "pixel_gain": (0.5 / std)[:, None, None],
        "pixel_offset": ((0.5 - mean) / std)[:, None, None],
    }
    inputs = list(graph.input)
    graph = rename_tensors(graph, {"image": "normalized_pixels"})
    nodes = [
        helper.make_node("Mul", ["image", "pixel_gain"], ["scaled_pixels"]),
        helper.make_node("Add", ["scaled_pixels", "pixel_offset"], ["normalized_pixels"]),
    ]
    return build_graph([*nodes, *graph.node], inputs, graph.output, get_initializers(graph) | constants)


def _append_output(graph: GraphProto, permutation: list[int], blank: int, class_count: int) -> GraphProto:
    initializers = get_initializers(graph)
    nodes = [helper.make_node("Transpose", [graph.output[0].name], ["logits"], perm=permutation)]
    if blank:
        initializers["class_order"] = np.array(
            [blank, *range(blank), *range(blank + 1, class_count)], np.int64
        )
        nodes[0].output[0] = "unordered_logits"
        nodes.append(helper.make_node("Gather", ["unordered_logits", "class_order"], ["logits"], axis=2))
    return build_graph([*graph.node, *nodes], graph.input, [make_value_info("logits")], initializers)
