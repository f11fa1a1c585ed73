"""An ONNX graph as a PyTorch module, parameterized so that it trains well without batch norm."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from onnx import GraphProto
from torch import Tensor, nn

from ..graph.editing import build_graph, get_attributes
from .interpreter import GraphInterpreter, Values
from .least_squares import LinearLayer, find_linear_layers

_STATISTICS_INPUT_COUNT = 32  # Means and standard deviations only condition training, so few suffice.
_MIN_HIDDEN_FILTERS = 8  # With fewer, a layer is an output head, for which Muon is unsuitable.


class _NormalizedWeights(nn.Module):
    """Weights as unit-norm filters and their gains, so that one learning rate suits every layer.

    An exported graph has its batch norms folded, which leaves filters of very different norms.
    """

    scales: Tensor

    def __init__(self, filters: Tensor, scales: Tensor | None = None) -> None:
        """`filters` has the filters first. `scales` defaults to their norms."""
        super().__init__()
        if scales is None:
            scales = filters.flatten(1).norm(dim=1)
            scales = scales.clamp(min=0.1 * scales.mean() + 1e-12)  # An all-zero filter can still learn.
        self.register_buffer("scales", scales.view(-1, *[1] * (filters.ndim - 1)))
        self.direction = nn.Parameter((filters / self.scales).contiguous())
        self.log_gain = nn.Parameter(torch.zeros_like(self.scales))

    def compute_scales(self) -> Tensor:
        return self.scales * self.log_gain.exp()

    def forward(self) -> Tensor:
        return self.direction * self.compute_scales()


class _TrainableLayer(nn.Module):
    """A layer whose bias offsets its weights' response to the mean input, as batch norm would."""

    input_mean: Tensor
    output_std: Tensor
    output_mean: Tensor

    def __init__(self, layer: LinearLayer, constants: Values, values: Values, scales: Tensor | None) -> None:
        """`values` holds the layer's input and output for a few examples."""
        super().__init__()
        node = layer.node
        self.op_type = node.op_type
        self.names = (node.input[1], layer.bias, *(node.input[2:3] if node.op_type == "LSTM" else ()))
        filters = constants[node.input[1]]
        bias = constants[layer.bias]
        channel_axis = 1 if node.op_type == "Conv" else -1
        input_mean = values[node.input[0]].movedim(channel_axis, 0).flatten(1).mean(1)
        output_std = values[node.output[0]].movedim(channel_axis, 0).flatten(1).std(1, correction=0)
        self.recurrence = None
        if node.op_type == "LSTM":
            self.recurrence = _NormalizedWeights(constants[node.input[2]].flatten(0, 1))
            self.direction_count = len(filters)
            filters = filters.flatten(0, 1)
            bias = bias.unflatten(1, (2, -1)).sum(1).flatten()
            output_std = torch.ones_like(bias)  # The scale on which gates saturate.
        elif node.op_type == "MatMul":
            filters = filters.T
        elif get_attributes(node).get("group", 1) > 1:
            input_mean = torch.zeros(filters.shape[1])
        self.weights = _NormalizedWeights(filters, scales)
        self.offset = nn.Parameter(torch.zeros_like(bias))
        self.register_buffer("input_mean", input_mean)
        self.register_buffer("output_std", output_std)
        self.register_buffer("output_mean", bias + self._compute_mean_response(filters))

    def _compute_mean_response(self, filters: Tensor) -> Tensor:
        return ((filters.sum((2, 3)) if filters.ndim == 4 else filters) * self.input_mean).sum(1)

    def forward(self) -> Values:
        """Return the layer's initializers by name."""
        filters = self.weights()
        bias = self.output_mean + self.output_std * self.offset - self._compute_mean_response(filters)
        if self.recurrence is None:
            tensors = [filters.T if self.op_type == "MatMul" else filters, bias]
        else:
            tensors = [
                tensor.unflatten(0, (self.direction_count, -1))
                for tensor in (filters, bias, self.recurrence())
            ]
            tensors[1] = torch.cat([tensors[1], torch.zeros_like(tensors[1])], 1)
        return dict(zip(self.names, tensors, strict=True))


class TrainableGraph(nn.Module):
    """A canonical graph whose linear layers are trainable."""

    def __init__(self, graph: GraphProto, inputs: Tensor, filter_scales: Mapping[str, np.ndarray]) -> None:
        """`inputs` is a batch of typical inputs. `filter_scales` is that of a `Reconstruction`."""
        super().__init__()
        interpreter = GraphInterpreter(graph, inputs[:1].numpy())
        self.nondifferentiable_ops = interpreter.nondifferentiable_ops
        self.layers = nn.ModuleList()
        self._projected: dict[str, _NormalizedWeights] = {}
        # A function is shared by `copy.deepcopy`, and ONNX Runtime's sessions cannot be copied.
        self._get_interpreter = lambda: interpreter
        linear_layers = find_linear_layers(graph)
        batch = interpreter.split_batch(inputs, _STATISTICS_INPUT_COUNT)[0]
        with torch.no_grad():
            for node, values in interpreter.iter_nodes(batch):
                if node.output[0] in linear_layers:
                    scales = (
                        torch.tensor(filter_scales[node.input[1]]) if node.input[1] in filter_scales else None
                    )
                    layer = _TrainableLayer(
                        linear_layers[node.output[0]], interpreter.constants, values, scales
                    )
                    self.layers.append(layer)
                    if scales is not None:
                        self._projected[node.input[1]] = layer.weights
        self.is_trainable = any(output.requires_grad for output in self(batch[:1], {})[0].values())
        """False if no gradient reaches any layer."""

    def get_hidden_names(self) -> list[str]:
        """Return the names of the parameters that suit Muon: the matrices that are not heads."""
        matrices = {name: tensor for name, tensor in self.named_parameters() if name.endswith(".direction")}
        return [name for name, tensor in matrices.items() if len(tensor) >= _MIN_HIDDEN_FILTERS]

    def _compute_constants(self, device: torch.device) -> Values:
        constants = self._get_interpreter().copy_constants(device)
        for layer in self.layers:
            constants |= layer()
        return constants

    def forward(self, images: Tensor, feature_axes: Mapping[str, int]) -> tuple[Values, list[Tensor]]:
        """Return the outputs and features of `GraphInterpreter.run_batch`."""
        return self._get_interpreter().run_batch(images, self._compute_constants(images.device), feature_axes)

    @torch.no_grad()
    def project_weights(self, project: Callable[[Tensor], Tensor]) -> None:
        """Move the weights that have filter scales back into their subspace."""
        for weights in self._projected.values():
            weights.direction.copy_(project(weights.direction))

    def get_filter_scales(self) -> dict[str, np.ndarray]:
        return {
            name: weights.compute_scales().flatten().numpy(force=True)
            for name, weights in self._projected.items()
        }

    def export_graph(self) -> GraphProto:
        """Return the graph with the current weights."""
        graph = self._get_interpreter().graph
        constants = self._compute_constants(torch.device("cpu"))
        initializers = {name: tensor.contiguous().numpy(force=True) for name, tensor in constants.items()}
        return build_graph(graph.node, graph.input, graph.output, initializers)
