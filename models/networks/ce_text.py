"""CE-Text: a YOLO-like grid detector with channel attention. docs/model-card.md lists our choices."""

from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..registry import DEFAULT_WIDTH_MULTIPLIER, NetworkOptions
from .layers import Conv, DetectorNetwork, Widths, create_head

CELL_HEIGHT = 32
"""In input pixels: the product of the vertical strides."""
CELL_WIDTH = 64
"""In input pixels: the product of the horizontal strides."""
BOXES_PER_CELL = 2
"""Predicted boxes in each cell, stacked vertically."""

_ATTENTION_WIDTH = 24
"""Channels of the attention bottleneck; empirical."""

# Filters, kernel and stride of each convolution, from the paper's Table 1.
_BLOCKS = (
    ((64, 7, 2), (192, 3, 1)),
    ((128, 1, 1), (256, 3, 1), (256, 1, 1), (512, 3, 1)),
    (*((256, 1, 1), (512, 3, 1)) * 4, (512, 1, 1), (1024, 3, 1)),
    (*((512, 1, 1), (1024, 3, 1)) * 2, (1024, 3, 1), (1024, 3, 2), (1024, 3, 1), (1024, 3, 1)),
)
_GRID_POOLING_WINDOWS = ((4, 8), (2, 4), (2, 2), None)
"""The average pooling that brings each block's output to the grid's resolution."""


def compute_ce_text_widths(multiplier: float) -> dict[str, int]:
    """Scale the paper's filter counts by `multiplier`, rounded to multiples of 8."""
    filters = {f"block{b}.{i}": conv[0] for b, block in enumerate(_BLOCKS) for i, conv in enumerate(block)}
    return {
        group: max(8, round(count * multiplier / 8) * 8)
        for group, count in {**filters, "hidden": 1024}.items()
    }


class ChannelAttention(nn.Module):
    """Scales each channel by a gate computed from all channels' means."""

    def __init__(self, widths: Widths, groups: tuple[str, ...]) -> None:
        super().__init__()
        widths = {**widths, "squeezed": _ATTENTION_WIDTH}
        self.squeeze = Conv(widths, groups, "squeezed", 1, norm=False)
        self.gates = nn.ModuleList(create_head(widths, "squeezed", group, bias=1) for group in groups)

    def forward(self, *features: Tensor) -> list[Tensor]:
        means = [part.mean((2, 3), keepdim=True) for part in features]
        squeezed = self.squeeze(torch.cat(means, 1) if len(means) > 1 else means[0])
        return [part * gate(squeezed).sigmoid() for part, gate in zip(features, self.gates, strict=True)]


class CeText(DetectorNetwork):
    """Per cell and box: a confidence, the center's offset in cells, and the size in pixels."""

    outputs = ("score", "offsets", "sizes")
    exit_layers = ("blocks.0", "blocks.1", "blocks.2")
    dense_widths: ClassVar[Widths] = compute_ce_text_widths(DEFAULT_WIDTH_MULTIPLIER)

    def __init__(self, widths: Widths, *, attention: bool = True) -> None:
        super().__init__(widths, attention=attention)
        widths = {**widths, "image": 3, "boxes": BOXES_PER_CELL, "pairs": 2 * BOXES_PER_CELL}
        pools = {
            "block0.0": nn.MaxPool2d(2),
            "block0.1": nn.MaxPool2d(2),
            "block1.3": nn.MaxPool2d((2, 4), 2, (0, 1)),
            "block2.9": nn.MaxPool2d((1, 2)),
        }
        self.blocks = nn.ModuleList()
        source = "image"
        ends = []
        for number, block in enumerate(_BLOCKS):
            layers: list[nn.Module] = []
            for index, (_, kernel, stride) in enumerate(block):
                group = f"block{number}.{index}"
                layers.append(Conv(widths, source, group, kernel, stride, activation="leaky"))
                layers += [pools[group]] if group in pools else []
                source = group
            self.blocks.append(nn.Sequential(*layers))
            ends.append(source)
        self.local = nn.ModuleList(ChannelAttention(widths, (end,)) for end in ends if attention)
        self.overall = ChannelAttention(widths, tuple(ends)) if attention else None
        self.hidden = Conv(widths, ends, "hidden", 1, activation="leaky")
        self.score = create_head(widths, "hidden", "boxes", bias=-3)
        self.offsets = create_head(widths, "hidden", "pairs")
        self.sizes = create_head(widths, "hidden", "pairs", bias=3.7)

    @classmethod
    def create_dense(cls, options: NetworkOptions) -> Self:
        return cls(compute_ce_text_widths(options.width_multiplier), attention=options.attention)

    def compute_logits(self, features: Tensor) -> dict[str, Tensor]:
        """Return the raw head outputs for a normalized input (N, 3, H, W)."""
        levels = []
        for index, (block, window) in enumerate(zip(self.blocks, _GRID_POOLING_WINDOWS, strict=True)):
            features = block(features)
            if self.local:
                (features,) = self.local[index](features)
            levels.append(functional.avg_pool2d(features, window) if window else features)
        if self.overall is not None:
            levels = self.overall(*levels)
        hidden = self.hidden(torch.cat(levels, 1))
        return {name: getattr(self, name)(hidden) for name in self.outputs}

    def predict(self, image: Tensor) -> tuple[Tensor, ...]:
        raw = self.compute_logits(image)
        return raw["score"].sigmoid(), raw["offsets"], raw["sizes"].exp()
