"""Layers that record which channel groups they consume and produce.

A group is a set of channels that must be pruned together, such as a residual stream. A network is built from
one width per group, so a pruned network is the same class with smaller widths.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..registry import NetworkOptions

Widths = Mapping[str, int]
"""The channel count of each group."""
Axes = tuple[tuple[str, ...], ...]
"""For each leading axis of a tensor, the groups concatenated along it; () for a fixed axis."""


@functools.cache
def get_constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Return `values` as a tensor that stays on `device`, since a CUDA graph cannot copy from the host."""
    return torch.tensor(values, device=device)


class Conv(nn.Module):
    """Convolution, batch norm (or a bias) and activation, from `sources` to `group`."""

    def __init__(
        self,
        widths: Widths,
        sources: str | Sequence[str],
        group: str,
        kernel: int = 3,
        stride: int | tuple[int, int] = 1,
        *,
        norm: bool = True,
        activation: Literal["relu", "leaky", None] = "relu",
        padding: int | None = None,
    ) -> None:
        super().__init__()
        self.sources = (sources,) if isinstance(sources, str) else tuple(sources)
        self.group = group
        self.activation = activation
        inputs = sum(widths[source] for source in self.sources)
        padding = kernel // 2 if padding is None else padding
        self.conv = nn.Conv2d(inputs, widths[group], kernel, stride, padding, bias=not norm)
        self.norm = nn.BatchNorm2d(widths[group]) if norm else None

    def compute_preactivation(self, features: Tensor) -> Tensor:
        """Apply the convolution and batch norm to `features` (N, C, H, W)."""
        conv = self.conv
        stride = self.conv.stride[0]
        if (
            self.training
            and conv.kernel_size == (1, 1)
            and conv.stride[1] == stride > 1
            and conv.in_channels < 16
        ):
            # For this shape, oneDNN's backward pass overruns its memory on AVX-512.
            features = functional.conv2d(features[..., ::stride, ::stride], conv.weight, conv.bias)
        else:
            features = conv(features)
        return features if self.norm is None else self.norm(features)

    def forward(self, features: Tensor) -> Tensor:
        features = self.compute_preactivation(features)
        if self.activation == "leaky":
            return functional.leaky_relu(features, 0.1, inplace=True)
        return functional.relu(features, inplace=True) if self.activation else features

    def get_channel_axes(self) -> dict[str, Axes]:
        return {
            name: ((self.group,), self.sources)[: tensor.dim()]
            for name, tensor in self.state_dict().items()
            if tensor.dim()
        }


def compute_folding_factors(norm: nn.BatchNorm2d) -> Tensor:
    """Return the factor (C,) of each filter when `norm` is folded into its convolution."""
    assert norm.running_var is not None
    return norm.weight / (norm.running_var + norm.eps).sqrt()


def create_head(widths: Widths, source: str, group: str, bias: float = 0.0) -> Conv:
    """Create a 1x1 output convolution, without batch norm or activation, with the initial `bias`."""
    layer = Conv(widths, source, group, 1, norm=False, activation=None)
    assert layer.conv.bias is not None
    nn.init.normal_(layer.conv.weight, std=0.02)
    nn.init.constant_(layer.conv.bias, bias)
    return layer


class BiLstm(nn.Module):
    """A bidirectional LSTM and a linear layer, over (T, N, C)."""

    def __init__(self, widths: Widths, source: str, hidden: int, outputs: int) -> None:
        super().__init__()
        self.source = source
        self.lstm = nn.LSTM(widths[source], hidden, bidirectional=True)
        self.linear = nn.Linear(2 * hidden, outputs)

    def forward(self, sequence: Tensor) -> Tensor:
        return self.linear(self.lstm(sequence)[0])

    def get_channel_axes(self) -> dict[str, Axes]:
        return {f"lstm.weight_ih_l0{side}": ((), (self.source,)) for side in ("", "_reverse")}


class Network(nn.Module):
    """A detector or recognizer. Its forward pass returns tensors named by `outputs`."""

    task: ClassVar[Literal["detector", "recognizer"]]
    outputs: ClassVar[tuple[str, ...]]
    dense_widths: ClassVar[Widths]
    """The prunable groups, at the width that training starts from."""

    def __init__(self, widths: Widths, **options: Any) -> None:
        super().__init__()
        self.widths = dict(widths)
        self.options = options

    @classmethod
    def create_dense(cls, options: NetworkOptions) -> Self:
        """Create a randomly initialized network at the width that training starts from."""
        return cls(cls.dense_widths)

    def create_resized(self, widths: Widths) -> Network:
        """Create a randomly initialized network with this one's class and options, and `widths`."""
        return type(self)(widths, **self.options)

    def iter_convs(self) -> Iterator[tuple[str, Conv]]:
        """Yield the name and module of each `Conv`."""
        return ((name, layer) for name, layer in self.named_modules() if isinstance(layer, Conv))

    @contextlib.contextmanager
    def capture_outputs(self, layers: Sequence[str]) -> Iterator[dict[str, Tensor]]:
        """Yield a dictionary that receives the output of each module in `layers` during a forward pass."""
        outputs: dict[str, Tensor] = {}
        with contextlib.ExitStack() as hooks:
            for name in layers:
                store_output = functools.partial(
                    lambda name, _, __, output: outputs.update({name: output}), name
                )
                hooks.enter_context(self.get_submodule(name).register_forward_hook(store_output))
            yield outputs

    def get_channel_axes(self) -> dict[str, Axes]:
        """Return the groups along each state-dict tensor that pruning may shorten."""
        return {
            f"{prefix}.{name}": axes
            for prefix, layer in self.named_modules()
            if isinstance(layer, Conv | BiLstm)
            for name, axes in layer.get_channel_axes().items()
        }


class DetectorNetwork(Network):
    """A detector, whose input is uint8 BGR pixels (N, H, W, 3)."""

    task = "detector"
    mean: ClassVar[tuple[float, float, float]] = (128.0, 128.0, 128.0)
    std: ClassVar[tuple[float, float, float]] = (64.0, 64.0, 64.0)
    exit_layers: ClassVar[tuple[str, ...]]
    """Modules whose output the early exit may classify, shallowest first."""

    def normalize_pixels(self, pixels: Tensor) -> Tensor:
        """Convert pixels (N, H, W, 3) to standardized floats (N, 3, H, W)."""
        mean, std = (get_constant(values, pixels.device) for values in (self.mean, self.std))
        return ((pixels.float() - mean) / std).permute(0, 3, 1, 2)

    def predict(self, image: Tensor) -> tuple[Tensor, ...]:
        """Return the tensors named by `outputs` for a normalized `image` (N, 3, H, W)."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return self.predict(self.normalize_pixels(pixels))
