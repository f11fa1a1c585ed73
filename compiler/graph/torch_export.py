"""Exporting a PyTorch network as a float ONNX graph with a dynamic input size."""

import copy
import io
import warnings

import onnx
import torch
from onnx import GraphProto
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from e2vts.models.networks import Network
from e2vts.models.networks.layers import DetectorNetwork

from .editing import OPSET, extract_subgraph
from .input_normalization import prepend_input_normalization
from .session import simplify_model


class _DetectorWithExitOutputs(nn.Module):
    """Takes a normalized image, and returns the detector's outputs followed by those of its exit layers."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        with self.network.capture_outputs(self.network.exit_layers) as exit_outputs:
            return (*self.network.predict(image), *exit_outputs.values())


def export_onnx_graph(network: Network, example: Tensor) -> GraphProto:
    """Trace `network` on `example`, any valid input, with batch norms folded into the convolutions.

    The graph's input is `image` and its outputs are `network.outputs`. The tensor that each of a
    detector's `exit_layers` produces has that layer's name.
    """
    network = copy.deepcopy(network).eval().cpu()
    for _, layer in network.iter_convs():
        if layer.norm is not None:
            layer.conv = fuse_conv_bn_eval(layer.conv, layer.norm)
            layer.norm = None
    module: nn.Module = network
    output_names = list(network.outputs)
    dynamic_axes = {3: "width"}
    if isinstance(network, DetectorNetwork):
        module = _DetectorWithExitOutputs(network).eval()
        example = network.normalize_pixels(example)
        dynamic_axes = {2: "height", 3: "width"}
        output_names += network.exit_layers
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (example[:1],),
            file,  # type: ignore[arg-type]
            dynamo=False,  # The dynamo exporter silently fixes an LSTM's sequence length.
            opset_version=OPSET,
            input_names=["image"],
            output_names=output_names,
            dynamic_axes={"image": dynamic_axes},
        )
    model = onnx.load_from_string(file.getvalue())
    for node in model.graph.node:
        node.name = node.name.removeprefix("/network").strip("/")
        if node.op_type == "LSTM":
            del node.input[4:]  # The initial states are zeros, which is the default.
    graph = extract_subgraph(simplify_model(model), network.outputs)
    if isinstance(network, DetectorNetwork):
        return prepend_input_normalization(graph, network.mean, network.std)
    return graph
