"""Residual trunks: ResNet-34, and a small one for the Pi's cores."""

from torch import Tensor, nn
from torch.nn import functional

from .layers import Conv, Widths

STAGES = {"stage1": (64, 3), "stage2": (128, 4), "stage3": (256, 6), "stage4": (512, 3)}
"""The width and block count of each stage."""

LITE_STAGES = {"stage2": (104, 2), "stage3": (208, 2), "stage4": (320, 2)}
"""The dense width and the number of blocks of each stage. At sparsity 0.7 the widths are 32, 64 and 96."""


def list_stage_widths(stages: dict[str, tuple[int, int]]) -> dict[str, int]:
    """Return the width of each stage's residual stream, and of each of its blocks' inner layers."""
    return {
        group: width
        for stage, (width, depth) in stages.items()
        for group in (stage, *(f"{stage}.{block}" for block in range(depth)))
    }


RESNET_WIDTHS = list_stage_widths(STAGES)
LITE_WIDTHS = {"stem": 80, "stage1": 48, **list_stage_widths(LITE_STAGES)}


class ResidualBlock(nn.Module):
    def __init__(self, widths: Widths, source: str, stage: str, index: int) -> None:
        super().__init__()
        inner = f"{stage}.{index}"
        stride = 1 if source == stage else 2
        self.first = Conv(widths, source, inner, 3, stride)
        self.second = Conv(widths, inner, stage, activation=None)
        self.shortcut = None if stride == 1 else Conv(widths, source, stage, 1, 2, activation=None)
        assert self.second.norm is not None
        nn.init.constant_(self.second.norm.weight, 0.25)

    def forward(self, features: Tensor) -> Tensor:
        shortcut = features if self.shortcut is None else self.shortcut(features)
        return functional.relu(self.second(self.first(features)) + shortcut, inplace=True)


class ResNet34(nn.Module):
    """Returns features at strides 4, 8, 16 and 32. The stem pools 2x2, as in the E²VTS authors' code."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.stem = Conv({**widths, "image": 3}, "image", "stage1", 7, 2)
        self.stages = nn.ModuleList()
        source = "stage1"
        for stage, (_, depth) in STAGES.items():
            blocks = [ResidualBlock(widths, stage if i else source, stage, i) for i in range(depth)]
            self.stages.append(nn.Sequential(*blocks))
            source = stage

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [functional.max_pool2d(self.stem(image), 2)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


def build_stage(
    widths: Widths, source: str, stage: str, depth: int, stride: int | tuple[int, int]
) -> nn.Sequential:
    """Build a strided convolution from `source`, then `depth` basic blocks with identity shortcuts."""
    blocks = (ResidualBlock(widths, stage, stage, index) for index in range(depth))
    return nn.Sequential(Conv(widths, source, stage, 3, stride), *blocks)


class LiteResNet(nn.Module):
    """Returns features at strides 4, 8, 16 and 32, and computes nothing at stride 2.

    All convolutions are dense: on the Pi's cores, depthwise ones save arithmetic but no cycles.
    """

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        stem = Conv({**widths, "image": 3}, "image", "stem", 6, 4, padding=1)
        self.stages = nn.ModuleList([nn.Sequential(stem, Conv(widths, "stem", "stage1"))])
        source = "stage1"
        for stage, (_, depth) in LITE_STAGES.items():
            self.stages.append(build_stage(widths, source, stage, depth, 2))
            source = stage

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [image]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]
