"""Differentiable implementations of ONNX operators.

Each takes the node's attributes and its inputs, with None for an omitted one, and returns its first output.
It raises `NotImplementedError` for a use that it does not cover. Integer tensors stay on the CPU.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from onnx import helper
from torch import Tensor
from torch.nn import functional

from ..graph.layers import LSTM_GATE_COUNT

Attributes = Mapping[str, Any]

_GATE_ORDER = [0, 2, 3, 1]  # ONNX has input, output, forget, cell; PyTorch input, forget, cell, output.


def _require_support(is_supported: object) -> None:
    if not is_supported:
        raise NotImplementedError


def get_padding(attributes: Attributes) -> tuple[int, int, int, int]:
    """Return the (left, right, top, bottom) padding of a 2D convolution or pool."""
    _require_support(attributes.get("auto_pad", b"NOTSET") in (b"NOTSET", b"VALID"))
    top, left, bottom, right = attributes.get("pads", [0] * 4)
    return left, right, top, bottom


def _run_conv(
    attributes: Attributes, features: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    _require_support(weights.ndim == 4)
    left, right, top, bottom = get_padding(attributes)
    strides = attributes.get("strides", [1, 1])
    padding = (top, left)
    if padding != (bottom, right):
        features = functional.pad(features, (left, right, top, bottom))
        padding = (0, 0)
    if weights.shape[2:] == (1, 1) and padding == (0, 0) and strides != [1, 1]:
        # On AVX-512, oneDNN's backward pass for a strided 1x1 convolution can overrun its memory.
        features = features[..., :: strides[0], :: strides[1]]
        strides = [1, 1]
    features = features.contiguous(memory_format=torch.channels_last)
    dilations = attributes.get("dilations", 1)
    return functional.conv2d(features, weights, bias, strides, padding, dilations, attributes.get("group", 1))


def _run_conv_transpose(
    attributes: Attributes, features: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    _require_support(weights.ndim == 4 and "output_shape" not in attributes)
    left, right, top, bottom = get_padding(attributes)
    _require_support((top, left) == (bottom, right))
    return functional.conv_transpose2d(
        features,
        weights,
        bias,
        attributes.get("strides", 1),
        (top, left),
        attributes.get("output_padding", 0),
        attributes.get("group", 1),
        attributes.get("dilations", 1),
    )


def _run_max_pool(attributes: Attributes, features: Tensor) -> Tensor:
    _require_support(features.ndim == 4)
    if any(padding := get_padding(attributes)):
        features = functional.pad(features, padding, value=-torch.inf)
    return functional.max_pool2d(
        features,
        attributes["kernel_shape"],
        attributes.get("strides", 1),
        dilation=attributes.get("dilations", 1),
        ceil_mode=bool(attributes.get("ceil_mode")),
    )


def _run_average_pool(attributes: Attributes, features: Tensor) -> Tensor:
    _require_support(features.ndim == 4)
    left, right, top, bottom = get_padding(attributes)
    _require_support((top, left) == (bottom, right))
    return functional.avg_pool2d(
        features,
        attributes["kernel_shape"],
        attributes.get("strides", 1),
        (top, left),
        bool(attributes.get("ceil_mode")),
        bool(attributes.get("count_include_pad")),
    )


def _run_resize(
    attributes: Attributes,
    features: Tensor,
    _: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None = None,
) -> Tensor:
    _require_support(features.ndim == 4)
    if sizes is None:
        assert scales is not None
        sizes = (torch.tensor(features.shape) * scales.cpu()).long()
    size = sizes[2:].tolist()
    mode = attributes.get("mode", b"nearest")
    coordinates = attributes.get("coordinate_transformation_mode", b"half_pixel")
    if mode == b"nearest":
        _require_support(coordinates == b"asymmetric" and attributes.get("nearest_mode") == b"floor")
        return functional.interpolate(features, size)
    _require_support(
        mode == b"linear" and coordinates in (b"align_corners", b"half_pixel", b"pytorch_half_pixel")
    )
    return functional.interpolate(
        features, size, mode="bilinear", align_corners=coordinates == b"align_corners"
    )


def run_lstm(_: Attributes, sequence: Tensor, weights: Tensor, recurrence: Tensor, bias: Tensor) -> Tensor:
    """Return the hidden states (T, directions, N, hidden) of a plain LSTM."""
    direction_count, _, hidden_size = recurrence.shape  # type: ignore[assignment]
    parameters = [
        tensor.unflatten(0, (LSTM_GATE_COUNT, hidden_size))[_GATE_ORDER].flatten(0, 1)
        for direction in range(direction_count)
        for tensor in (weights[direction], recurrence[direction], *bias[direction].chunk(2))
    ]
    state = sequence.new_zeros(direction_count, sequence.shape[1], hidden_size)
    output, *_ = torch.lstm(  # type: ignore[assignment]
        sequence,
        (state, state),
        parameters,
        True,
        1,
        0.0,
        torch.is_grad_enabled(),
        direction_count == 2,
        False,
    )
    return output.unflatten(2, (direction_count, hidden_size)).transpose(1, 2)


def resolve_shape(tensor: Tensor, shape: Sequence[int]) -> list[int]:
    """Replace each 0 in the target `shape` of a Reshape by the dimension of `tensor` on that axis."""
    return [size or tensor.shape[axis] for axis, size in enumerate(shape)]


def _run_squeeze(_: Attributes, tensor: Tensor, axes: Tensor | None = None) -> Tensor:
    return tensor.squeeze() if axes is None else tensor.squeeze(axes.tolist())


def _run_unsqueeze(_: Attributes, tensor: Tensor, axes: Tensor) -> Tensor:
    for axis in sorted((axes.flatten() % (tensor.ndim + axes.numel())).tolist()):
        tensor = tensor.unsqueeze(axis)
    return tensor


def _run_slice(
    _: Attributes,
    tensor: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    _require_support(steps is None or (steps > 0).all())
    slices = [slice(None)] * tensor.ndim
    for index, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        slices[axis] = slice(int(starts[index]), int(ends[index]), 1 if steps is None else int(steps[index]))
    return tensor[tuple(slices)]


def _run_gather(attributes: Attributes, tensor: Tensor, indices: Tensor) -> Tensor:
    leading_axes: list[Any] = [slice(None)] * (attributes.get("axis", 0) % tensor.ndim)
    return tensor[(*leading_axes, indices)]


def _run_cast(attributes: Attributes, tensor: Tensor) -> Tensor:
    return tensor.to(torch.from_numpy(np.empty(0, helper.tensor_dtype_to_np_dtype(attributes["to"]))).dtype)


def _run_pad(attributes: Attributes, tensor: Tensor, pads: Tensor, value: Tensor | None = None) -> Tensor:
    _require_support(attributes.get("mode", b"constant") == b"constant")
    return functional.pad(
        tensor, pads.view(2, -1).T.flip(0).flatten().tolist(), value=0.0 if value is None else float(value)
    )


def _run_layer_norm(
    attributes: Attributes, tensor: Tensor, gain: Tensor, bias: Tensor | None = None
) -> Tensor:
    shape = tensor.shape[attributes.get("axis", -1) :]
    return functional.layer_norm(tensor, shape, gain, bias, attributes.get("epsilon", 1e-5))


def _wrap_function(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *inputs: function(*inputs)


def _wrap_reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda attributes, tensor: function(
        tensor, attributes.get("axes", list(range(tensor.ndim))), keepdim=bool(attributes.get("keepdims", 1))
    )


_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Clip": lambda tensor, low=None, high=None: tensor.clamp(low, high),
    "DequantizeLinear": lambda pixels, scale, zero_point: (pixels.float() - float(zero_point)) * scale,
    "Div": lambda a, b: a.div(b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Erf": torch.erf,
    "Exp": torch.exp,
    "GlobalAveragePool": lambda features: features.mean(list(range(2, features.ndim)), keepdim=True),
    "HardSwish": functional.hardswish,
    "Identity": lambda tensor: tensor,
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Pow": torch.pow,
    "PRelu": lambda tensor, slope: torch.where(tensor < 0, slope * tensor, tensor),
    "Relu": torch.relu,
    "Reshape": lambda tensor, shape: tensor.reshape(resolve_shape(tensor, shape.tolist())),
    "Sigmoid": torch.sigmoid,
    "Softplus": functional.softplus,
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Where": torch.where,
}

OPERATORS: dict[str, Callable[..., Tensor]] = {
    **{op_type: _wrap_function(function) for op_type, function in _FUNCTIONS.items()},
    "AveragePool": _run_average_pool,
    "BatchNormalization": lambda attributes, features, gain, bias, mean, variance: functional.batch_norm(
        features, mean, variance, gain, bias, eps=attributes.get("epsilon", 1e-5)
    ),
    "Cast": _run_cast,
    "Concat": lambda attributes, *tensors: torch.cat(tensors, attributes["axis"]),
    "Conv": _run_conv,
    "ConvTranspose": _run_conv_transpose,
    "Flatten": lambda attributes, tensor: tensor.reshape(
        tensor.shape[: attributes.get("axis", 1)].numel(), -1
    ),
    "Gather": _run_gather,
    "HardSigmoid": lambda attributes, tensor: (
        attributes.get("alpha", 0.2) * tensor + attributes.get("beta", 0.5)
    ).clamp(0, 1),
    "LayerNormalization": _run_layer_norm,
    "LeakyRelu": lambda attributes, tensor: functional.leaky_relu(tensor, attributes.get("alpha", 0.01)),
    "LogSoftmax": lambda attributes, tensor: tensor.log_softmax(attributes.get("axis", -1)),
    "LSTM": run_lstm,
    "MaxPool": _run_max_pool,
    "Pad": _run_pad,
    "ReduceMax": _wrap_reduction(torch.amax),
    "ReduceMean": _wrap_reduction(torch.mean),
    "Resize": _run_resize,
    "Shape": lambda attributes, tensor: torch.tensor(
        tensor.shape[attributes.get("start") : attributes.get("end")]
    ),
    "Slice": _run_slice,
    "Softmax": lambda attributes, tensor: tensor.softmax(attributes.get("axis", -1)),
    "Squeeze": _run_squeeze,
    "Transpose": lambda attributes, tensor: tensor.permute(
        attributes.get("perm", list(range(tensor.ndim))[::-1])
    ),
    "Unsqueeze": _run_unsqueeze,
}
"""By `op_type`. Default values of attributes are those of the ONNX specification."""
