"""Importing an ONNX file: its input convention, and which kind of model it is."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, helper

from e2vts.models.data.alphabets import join_entries
from e2vts.models.importers.description import ModelDescription, read_description
from e2vts.models.importers.limits import check_size
from e2vts.runtime.errors import E2vtsError, format_error_line
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from .canonicalization import normalize_graph
from .detector_import import import_detector
from .editing import TO_NHWC, build_graph, get_initializers, rename_tensors
from .recognizer_import import import_recognizer
from .session import create_session, simplify_model

_PP_OCR_HEIGHT = 48  # Pixels: the input height of PP-OCR's recognizers since version 3.
_PROBE_WIDTH = 192  # Pixels: a multiple of 32, as detectors require.
_MAX_CAUSE_LENGTH = 150  # Characters of a library's error message.


class ImportedGraph(NamedTuple):
    architecture: str
    spec: DetectorSpec | RecognizerSpec
    graph: GraphProto


def import_onnx(path: Path, alphabet: str | None) -> ImportedGraph:
    """Load a CTC recognizer, a detector with one text map, or an EAST, as the TOML beside it describes.

    `alphabet` overrides that of the TOML and a recognizer's `character` metadata. Raises `E2vtsError` for
    any other model.
    """
    description = read_description(path)
    model = _load_model(path)
    try:
        return _import_model(model, description, alphabet)
    except E2vtsError as error:
        raise E2vtsError(f"{path}: {error}") from None


def list_weight_files(path: Path) -> list[Path]:
    """Return the files that hold the external weights of the ONNX file `path`. They must be beside it."""
    tensors = _parse_model(path).graph.initializer
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    for name in names:
        if Path(name).name != name or not (path.parent / name).is_file():
            raise E2vtsError(
                f"{path}: its weights are in {name!r}, which is not a file in the same directory"
            )
    return [path.parent / name for name in sorted(names)]


def _parse_model(path: Path) -> ModelProto:
    check_size(path, path.stat().st_size)
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = ModelProto()
    if not model.graph.node:
        raise E2vtsError(f"{path}: not an ONNX model")
    return model


def _load_model(path: Path) -> ModelProto:
    check_size(path, sum(file.stat().st_size for file in (path, *list_weight_files(path))))
    try:
        return onnx.load(path, format="protobuf")
    except (onnx.checker.ValidationError, ValueError) as error:
        raise E2vtsError(f"{path}: cannot read its external weights ({format_error_line(error)})") from None


def _import_model(model: ModelProto, description: ModelDescription, alphabet: str | None) -> ImportedGraph:
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [tensor for tensor in model.graph.input if tensor.name not in constants]
    if len(inputs) != 1 or len(inputs[0].type.tensor_type.shape.dim) != 4:
        raise E2vtsError(
            f"expected one input of rank 4, an image, but it has {[item.name for item in inputs]}"
        )
    dimensions = inputs[0].type.tensor_type.shape.dim
    is_nhwc = dimensions[3].dim_value in (1, 3) and dimensions[1].dim_value not in (1, 3)
    channel_axis, *spatial_axes = (3, 1, 2) if is_nhwc else (1, 2, 3)
    height, width = (max(0, dimensions[axis].dim_value) for axis in spatial_axes)
    is_sequence_model = any(node.op_type in ("Softmax", "LSTM", "GRU") for node in model.graph.node)
    default_height = _PP_OCR_HEIGHT if is_sequence_model else 2 * _PP_OCR_HEIGHT
    shape = (
        1,
        max(0, dimensions[channel_axis].dim_value) or 3,
        height or default_height,
        width or _PROBE_WIDTH,
    )
    graph, outputs = _prepare_graph(model, is_nhwc, shape, "it does not run on one image")
    if [output.ndim for output in outputs] == [3]:
        characters = {entry.key: entry.value for entry in model.metadata_props}.get("character", "")
        alphabet = alphabet or description.alphabet or join_entries(characters.removesuffix("\n").split("\n"))
        return ImportedGraph(
            "onnx-ctc", *import_recognizer(graph, shape, width or None, alphabet, description)
        )
    if {output.ndim for output in outputs} != {4} or shape[1] != 3:
        raise E2vtsError(
            f"expected CTC scores of rank 3, or maps of rank 4 for a color image, but for an input of shape "
            f"{shape} its outputs have the shapes {[output.shape for output in outputs]}"
        )
    if height or width:  # A detector sees many sizes, which a convolutional network usually allows.
        for axis in spatial_axes:
            dimensions[axis].dim_param = f"side{axis}"
        del model.graph.value_info[:]
        for tensor in model.graph.output:
            tensor.type.tensor_type.ClearField("shape")
        shape = (1, 3, shape[2] + 64, shape[3] + 128)
        failure = "its input size is fixed; export it with a dynamic height and width"
        graph, outputs = _prepare_graph(model, is_nhwc, shape, failure)
    spec, graph = import_detector(graph, shape, outputs, is_nhwc, description)
    return ImportedGraph(f"onnx-{spec.decoder}", spec, graph)


def _prepare_graph(
    model: ModelProto, is_nhwc: bool, shape: tuple[int, ...], failure: str
) -> tuple[GraphProto, list[np.ndarray]]:
    """Return a canonical graph whose input `image` is NCHW, and its outputs for an input of `shape`."""
    example = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    try:
        graph = simplify_model(model)
        graph = _rename_reserved_tensors(graph)
        source = graph.input[0]
        if is_nhwc:
            batch, height, width, channels = (
                axis.dim_value or None for axis in source.type.tensor_type.shape.dim
            )
            image = helper.make_tensor_value_info(
                "image", onnx.TensorProto.FLOAT, [batch, channels, height, width]
            )
            nodes = [helper.make_node("Transpose", ["image"], [source.name], perm=TO_NHWC), *graph.node]
            graph = build_graph(nodes, [image], graph.output, get_initializers(graph))
        else:
            graph = rename_tensors(graph, {source.name: "image"})
        graph = normalize_graph(graph, example)
        return graph, list(create_session(graph)({"image": example}).values())
    except Exception as error:  # ONNX and its runtime raise a dozen unrelated types.
        cause = format_error_line(error)[:_MAX_CAUSE_LENGTH] or type(error).__name__
        raise E2vtsError(f"{failure} ({cause})") from None


def _rename_reserved_tensors(graph: GraphProto) -> GraphProto:
    """Free the names that the compiler gives to a graph's inputs and outputs."""
    names = {graph.input[0].name, *(name for node in graph.node for name in node.output)}
    reserved = {"image", "pixels", "logits", "score", "distances", "angle", "evidence"}
    return rename_tensors(graph, {name: f"source/{name}" for name in sorted(names & reserved)})
