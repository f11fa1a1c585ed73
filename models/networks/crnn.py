"""CRNN: convolutions, two BiLSTMs and CTC."""

from collections.abc import Sequence
from typing import ClassVar, Self

from torch import Tensor, nn

from ..registry import NetworkOptions
from .layers import BiLstm, Conv, Network, Widths
from .resnet import build_stage, list_stage_widths

_STAGES = {"stage2": (160, 2), "stage3": (256, 3), "stage4": (416, 0)}
"""The dense width and the number of blocks of each stage. At sparsity 0.7 the widths are 48, 80 and 128."""


class Crnn(Network):
    """Maps crops (N, channels, H, W) to logits (N, T, classes), with T about W / 4.

    The trunk is the original seven convolutions, or with `residual` a deeper one of the same cost.
    """

    task = "recognizer"
    outputs = ("logits",)
    dense_widths: ClassVar[Widths] = {"stem": 80, "stage1": 80, **list_stage_widths(_STAGES), "conv6": 512}
    """The groups of the residual trunk."""

    def __init__(
        self,
        widths: Widths,
        *,
        classes: int = 95,
        channels: int = 3,
        hidden: int = 128,
        normed: Sequence[int] = tuple(range(7)),
        overlapping_pools: bool = False,
        residual: bool = False,
    ) -> None:
        super().__init__(
            widths,
            classes=classes,
            channels=channels,
            hidden=hidden,
            normed=list(normed),
            overlapping_pools=overlapping_pools,
            residual=residual,
        )
        widths = {**widths, "image": channels, "embedding": hidden}
        self.pools: dict[int, nn.Module] = {}
        if residual:
            self.layers = _build_residual_layers(widths)
        else:
            height_pool = nn.MaxPool2d(2, (2, 1), (0, 1)) if overlapping_pools else nn.MaxPool2d((2, 1))
            self.pools = {0: nn.MaxPool2d(2), 1: nn.MaxPool2d(2), 3: height_pool, 5: height_pool}
            groups = ["image", *(f"conv{index}" for index in range(7))]
            self.layers = nn.ModuleList(
                Conv(
                    widths, groups[i], groups[i + 1], 2 if i == 6 else 3, norm=i in normed, padding=int(i < 6)
                )
                for i in range(7)
            )
        self.first = BiLstm(widths, "conv6", hidden, hidden)
        self.second = BiLstm(widths, "embedding", hidden, classes)

    @classmethod
    def create_dense(cls, options: NetworkOptions) -> Self:
        return cls(cls.dense_widths, classes=len(options.alphabet) + 1, residual=True)

    def forward(self, features: Tensor) -> tuple[Tensor]:
        for index, layer in enumerate(self.layers):
            features = layer(features)
            if index in self.pools:
                features = self.pools[index](features)
        sequence = features.mean(2).permute(2, 0, 1)
        return (self.second(self.first(sequence)).permute(1, 0, 2),)


def _build_residual_layers(widths: Widths) -> nn.ModuleList:
    """Build layers that reduce the height 32 times and the width 4 times."""
    layers: list[nn.Module] = [Conv(widths, "image", "stem", 3, 2), Conv(widths, "stem", "stage1")]
    source = "stage1"
    for stage, (_, depth) in _STAGES.items():
        layers.append(build_stage(widths, source, stage, depth, 2 if source == "stage1" else (2, 1)))
        source = stage
    return nn.ModuleList([*layers, Conv(widths, source, "conv6", 2, padding=0)])
