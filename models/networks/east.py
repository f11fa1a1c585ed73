"""EAST, on ResNet-34 and on a trunk sized for the Pi."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Conv, DetectorNetwork, Widths, create_head
from .resnet import LITE_WIDTHS, RESNET_WIDTHS, LiteResNet, ResNet34

STRIDE = 4
"""Input pixels per output cell."""
_INITIAL_LOG_DISTANCE = 2.5
"""Initial bias of the distance head: the logarithm of about 12 pixels."""
_MERGE_WIDTHS = {"merge3": 256, "merge2": 160, "merge1": 96}
_LITE_MERGES = {"merge3": 160, "merge2": 104, "merge1": 48}


def _list_merge_widths(merges: Widths) -> dict[str, int]:
    return {group: width for name, width in merges.items() for group in (f"{name}.in", name)}


class East(DetectorNetwork):
    """Predicts per cell a score, distances to the top, right, bottom and left, and the text's angle.

    `axis` holds the cosine and sine of twice the angle, which is continuous under rotation. `small` flags
    text that should be detected again at a higher resolution.
    """

    outputs = ("score", "distances", "axis", "small")
    exit_layers = ("trunk.stages.0", "trunk.stages.1", "trunk.stages.2")
    dense_widths: ClassVar[Widths] = {**RESNET_WIDTHS, **_list_merge_widths(_MERGE_WIDTHS)}
    trunk_type: ClassVar[type[ResNet34 | LiteResNet]] = ResNet34

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths)
        widths = {**widths, "one": 1, "two": 2, "four": 4}
        self.trunk = self.trunk_type(widths)
        self.merges = nn.ModuleList()
        source = "stage4"
        for name, skip in zip(_MERGE_WIDTHS, ("stage3", "stage2", "stage1"), strict=True):
            squeeze = Conv(widths, (source, skip), f"{name}.in", 1)
            self.merges.append(nn.Sequential(squeeze, Conv(widths, f"{name}.in", name)))
            source = name
        self.score = create_head(widths, source, "one", bias=-3)
        self.distances = create_head(widths, source, "four", bias=_INITIAL_LOG_DISTANCE)
        self.axis = create_head(widths, source, "two")
        self.small = create_head(widths, source, "one", bias=-3)
        # An auxiliary loss on this head makes stage 2's features discriminative for the early exit.
        self.probe = create_head(widths, "stage2", "one", bias=-3)

    def compute_logits(self, image: Tensor) -> dict[str, Tensor]:
        """Return the raw head outputs for a normalized `image` (N, 3, H, W)."""
        *skips, features = self.trunk(image)
        for merge, skip in zip(self.merges, reversed(skips), strict=True):
            features = merge(torch.cat([functional.interpolate(features, scale_factor=2.0), skip], 1))
        raw = {name: getattr(self, name)(features) for name in self.outputs}
        return {**raw, "probe": self.probe(skips[1])}

    def predict(self, image: Tensor) -> tuple[Tensor, ...]:
        raw = self.compute_logits(image)
        return raw["score"].sigmoid(), raw["distances"].exp(), raw["axis"], raw["small"].sigmoid()


class EastLite(East):
    """EAST's merge and heads on `LiteResNet`."""

    dense_widths: ClassVar[Widths] = {**LITE_WIDTHS, **_list_merge_widths(_LITE_MERGES)}
    trunk_type = LiteResNet
