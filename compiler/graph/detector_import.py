"""Adapting a detector's graph to the runtime: uint8 BGR in, and the NCHW maps of a decoder out."""

import logging
from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, helper

from e2vts.models.importers.description import ModelDescription
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.specs import DetectorSpec

from .editing import TO_NCHW, build_graph, get_initializers, make_value_info, rename_tensors
from .input_normalization import prepend_input_normalization, reverse_input_channels
from .probe_image import render_probe_image
from .session import create_session

_FIRST_LOOK = 1280  # Pixels. These models cannot ask for a higher scale, so they start at a high one.
_DB_THRESHOLD = 0.3  # PP-OCR's, for a cell and for a box.
_DB_MIN_SCORE = 0.5
_EAST_THRESHOLD = 0.8  # That of argman/EAST.
_GEOMETRY_CHANNELS = 5  # Four distances, then the angle.
_PROBE_SIDE = 256  # Pixels.
_PROBE_TEXT_HEIGHT = 40
_MIN_CORRELATION = (
    0.5  # Between a distance and the coordinate that it should grow with. A trained one nears 1.
)


def import_detector(
    graph: GraphProto,
    input_shape: tuple[int, ...],
    outputs: Sequence[np.ndarray],
    is_nhwc: bool,
    description: ModelDescription,
) -> tuple[DetectorSpec, GraphProto]:
    """`outputs` are those of `graph` for an NCHW `input_shape`. `is_nhwc` describes the source file."""
    description.reject_keys(("alphabet", "blank", "output_layout"), "a detector")
    maps = {}
    nodes = list(graph.node)
    for tensor, output in zip(graph.output, outputs, strict=True):
        name = tensor.name
        if output.shape[1] not in (1, _GEOMETRY_CHANNELS):
            name = f"{tensor.name}/nchw"
            nodes.append(helper.make_node("Transpose", [tensor.name], [name], perm=TO_NCHW))
            output = output.transpose(TO_NCHW)
        if output.shape[1] == 1 and (output.min() < 0 or output.max() > 1):
            nodes.append(helper.make_node("Sigmoid", [name], [f"{name}/probability"]))
            name = nodes[-1].output[0]
        maps[name] = output.shape
    names = sorted(maps, key=maps.__getitem__)
    graph = build_graph(nodes, graph.input, [*map(make_value_info, names)], get_initializers(graph))
    graph = rename_tensors(graph, {names[0]: "score"})
    shapes = [maps[name] for name in names]
    if shapes == [(1, 1, *input_shape[2:])]:
        description.reject_keys(("distance_order",), "a detector without geometry")
        threshold = description.threshold or _DB_THRESHOLD
        spec = DetectorSpec("db", threshold, max(threshold, _DB_MIN_SCORE), first_look=_FIRST_LOOK)
        return spec, _prepend_pixel_input(graph, description, "bgr", is_raw=False)
    if shapes != [(1, channel_count, *shapes[0][2:]) for channel_count in (1, _GEOMETRY_CHANNELS)]:
        raise E2vtsError(
            f"expected one text map at the input's size, or EAST's score and 5 channels of geometry, but for "
            f"an input of shape {input_shape} its outputs have the shapes {[item.shape for item in outputs]}"
        )
    # The defaults are those of the TensorFlow EAST (argman) if the file is NHWC, else of SakuraRiven's.
    graph = _prepend_pixel_input(graph, description, "rgb", is_raw=is_nhwc)
    order = description.distance_order or _detect_distance_order(graph, "trbl" if is_nhwc else "tblr")
    threshold = description.threshold or _EAST_THRESHOLD
    spec = DetectorSpec("east", threshold, threshold, cell_offset=0, first_look=_FIRST_LOOK)
    return spec, _split_geometry(graph, order)


def _prepend_pixel_input(
    graph: GraphProto, description: ModelDescription, default_order: str, is_raw: bool
) -> GraphProto:
    """Without a stated mean and deviation, the model takes 0 to 255 if `is_raw`, and otherwise -1 to 1."""
    mean = np.multiply(description.mean or (0.0 if is_raw else 0.5,) * 3, 255).tolist()
    std = np.multiply(description.std or (1 / 255 if is_raw else 0.5,) * 3, 255).tolist()
    if (description.channel_order or default_order) == "rgb":
        return prepend_input_normalization(reverse_input_channels(graph), mean[::-1], std[::-1])
    return prepend_input_normalization(graph, mean, std)


def _detect_distance_order(graph: GraphProto, default: str) -> str:
    """Return the side of each distance channel, from the direction in which it grows across a word."""
    image = render_probe_image(_PROBE_SIDE, _PROBE_SIDE, _PROBE_TEXT_HEIGHT)
    score, geometry = create_session(graph)({"image": image[None]}).values()
    rows, columns = np.nonzero(score[0, 0] > score.max() / 2)
    series = np.vstack([rows, -columns, -rows, columns, geometry[0][:4, rows, columns]]).astype(float)
    if len(rows) > 1 and series.std(1).all():
        correlations = np.corrcoef(series)[4:, :4]
        order = "".join("trbl"[side] for side in correlations.argmax(1))
        if len(set(order)) == 4 and correlations.max(1).min() > _MIN_CORRELATION:
            return order
    logging.getLogger("e2vts").warning(
        "cannot detect the order of the detector's distances; assuming distance_order = %r", default
    )
    return default


def _split_geometry(graph: GraphProto, order: str) -> GraphProto:
    geometry = graph.output[1].name
    indices = {
        "distance_channels": np.array([order.index(side) for side in "trbl"], np.int64),
        "angle_channel": np.array([_GEOMETRY_CHANNELS - 1], np.int64),
    }
    nodes = [
        helper.make_node("Gather", [geometry, "distance_channels"], ["distances"], axis=1),
        helper.make_node("Gather", [geometry, "angle_channel"], ["counterclockwise_angle"], axis=1),
        helper.make_node("Neg", ["counterclockwise_angle"], ["angle"]),
    ]
    outputs = [*map(make_value_info, ("score", "distances", "angle"))]
    return build_graph([*graph.node, *nodes], graph.input, outputs, get_initializers(graph) | indices)
