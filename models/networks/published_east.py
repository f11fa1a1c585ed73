"""Two published EAST variants, for imported checkpoints."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Conv, DetectorNetwork, Widths, create_head
from .resnet import ResNet34

VGG_BLOCKS = (2, 2, 3, 3, 3)
"""The number of convolutions in each block of VGG-16."""


def _upsample_features(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear", align_corners=True)


class _PublishedEast(DetectorNetwork):
    """Distances are ordered top, right, bottom, left, and the angle is clockwise; importers convert both."""

    outputs = ("score", "distances", "angle")
    max_distance: ClassVar[float]
    angle_range: ClassVar[float]

    def _add_heads(self, source: str) -> None:
        widths = {**self.widths, "one": 1, "four": 4}
        self.score, self.distances, self.angle = (
            create_head(widths, source, group) for group in ("one", "four", "one")
        )

    def _apply_heads(self, features: Tensor) -> tuple[Tensor, ...]:
        return (
            self.score(features).sigmoid(),
            self.distances(features).sigmoid() * self.max_distance,
            (self.angle(features).sigmoid() - 0.5) * self.angle_range,
        )


class VggEast(_PublishedEast):
    """SakuraRiven/EAST."""

    mean = std = (127.5, 127.5, 127.5)
    exit_layers = ("blocks.1", "blocks.2", "blocks.3")
    max_distance = 512.0
    angle_range = math.pi

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths)
        widths = {**widths, "image": 3}
        source = "image"
        ends = []
        self.blocks = nn.ModuleList()
        self.merges = nn.ModuleList()
        for block, depth in enumerate(VGG_BLOCKS):
            groups = [source, *(f"block{block}.{index}" for index in range(depth))]
            convs = [Conv(widths, groups[index], groups[index + 1]) for index in range(depth)]
            self.blocks.append(nn.Sequential(*convs, nn.MaxPool2d(2)))
            ends.append(source := groups[-1])
        for index, skip in enumerate(ends[3:0:-1]):
            squeeze = Conv(widths, (source, skip), f"merge{index}.in", 1)
            self.merges.append(nn.Sequential(squeeze, Conv(widths, squeeze.group, source := f"merge{index}")))
        self.last = Conv(widths, source, "last")
        self._add_heads("last")

    def predict(self, image: Tensor) -> tuple[Tensor, ...]:
        skips = [image := block(image) for block in self.blocks]
        features = skips[-1]
        for merge, skip in zip(self.merges, skips[3:0:-1], strict=True):
            features = merge(torch.cat([_upsample_features(features), skip], 1))
        return self._apply_heads(self.last(features))


class FotsEast(_PublishedEast):
    """The E²VTS authors' detector. Input sides must be multiples of 64, so that upsampled maps align."""

    mean = (103.53, 116.28, 123.675)
    std = (57.375, 57.12, 58.395)
    exit_layers = ("trunk.stages.0", "trunk.stages.1", "trunk.stages.2")
    max_distance = 640.0
    angle_range = math.pi / 2

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths)
        self.trunk = ResNet34(widths)
        self.centre = nn.Sequential(
            Conv(widths, "stage4", "centre.in", 3, 2), Conv(widths, "centre.in", "centre")
        )
        self.decoders = nn.ModuleList()
        sources: tuple[str, ...] = ("centre",)
        for stage in (4, 3, 2, 1):
            self.decoders.append(Conv(widths, sources, f"decoder{stage}"))
            sources = f"stage{stage}", f"decoder{stage}"
        self.last = Conv(widths, sources, "last")
        self._add_heads("last")

    def predict(self, image: Tensor) -> tuple[Tensor, ...]:
        skips = self.trunk(image)
        features = self.centre(skips[-1])
        for decoder, skip in zip(self.decoders, reversed(skips), strict=True):
            features = torch.cat([skip, _upsample_features(decoder(features))], 1)
        return self._apply_heads(self.last(features))
