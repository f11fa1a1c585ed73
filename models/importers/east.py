"""The published EAST layouts."""

from e2vts.runtime.specs import DetectorSpec

from ..checkpoint import Checkpoint
from ..networks.published_east import VGG_BLOCKS, FotsEast, VggEast
from ..networks.resnet import STAGES
from .description import ModelDescription
from .state_dict import StateDictConverter

_SAKURA_RIVEN_THRESHOLD = 0.9
"""The score threshold of that project's detection script."""
_E2VTS_AUTHORS_THRESHOLD = 0.95
"""The score threshold that all of the authors' inference scripts pass."""
_VGG_CONVS = (0, 3, 7, 10, 14, 17, 20, 24, 27, 30, 34, 37, 40)
"""Indices of the convolutions in torchvision's VGG-16 with batch norm."""


def _convert_stem_and_heads(
    converter: StateDictConverter, stem: str, heads: tuple[str, str, str], distance_order: list[int]
) -> None:
    for layer, source in zip(("score", "distances", "angle"), heads, strict=True):
        converter.convert_conv(layer, source)
    target = converter.target_state
    target[f"{stem}.conv.weight"] = target[f"{stem}.conv.weight"].flip(1)  # RGB to BGR.
    for part in ("weight", "bias"):
        target[f"distances.conv.{part}"] = target[f"distances.conv.{part}"][distance_order]
        target[f"angle.conv.{part}"] = -target[f"angle.conv.{part}"]  # The source's is counterclockwise.


def from_sakura_riven(converter: StateDictConverter, description: ModelDescription) -> Checkpoint:
    convs = iter(_VGG_CONVS)
    for block, depth in enumerate(VGG_BLOCKS):
        for index, source_index in zip(range(depth), convs, strict=False):
            source = f"extractor.features.{source_index}", f"extractor.features.{source_index + 1}"
            converter.convert_conv(f"blocks.{block}.{index}", *source, group=f"block{block}.{index}")
    for source_index in range(6):
        group = f"merge{source_index // 2}" + ("" if source_index % 2 else ".in")
        converter.convert_conv(
            f"merges.{source_index // 2}.{source_index % 2}",
            f"merge.conv{source_index + 1}",
            f"merge.bn{source_index + 1}",
            group,
        )
    converter.convert_conv("last", "merge.conv7", "merge.bn7", "last")
    _convert_stem_and_heads(
        converter, "blocks.0.0", ("output.conv1", "output.conv2", "output.conv3"), [0, 3, 1, 2]
    )
    threshold = description.threshold or _SAKURA_RIVEN_THRESHOLD
    spec = DetectorSpec("east", threshold=threshold, min_score=threshold, cell_offset=0, first_look=1280)
    return Checkpoint(converter.load_into(VggEast(converter.widths)), spec)


def from_e2vts_authors(converter: StateDictConverter, description: ModelDescription) -> Checkpoint:
    converter.convert_conv("trunk.stem", "conv1.0", "conv1.1", "stage1")
    for number, (stage, (_width, depth)) in enumerate(STAGES.items()):
        for block in range(depth):
            target = f"trunk.stages.{number}.{block}"
            source = f"encoder{number + 1}.{block}"
            converter.convert_conv(f"{target}.first", f"{source}.conv1", f"{source}.bn1", f"{stage}.{block}")
            converter.convert_conv(f"{target}.second", f"{source}.conv2", f"{source}.bn2", stage)
            if number and not block:
                converter.convert_conv(
                    f"{target}.shortcut", f"{source}.downsample.0", f"{source}.downsample.1"
                )
    blocks = [
        ("centre.0", "center.0", "centre.in"),
        ("centre.1", "center.1", "centre"),
        ("last", "remove_artifacts", "last"),
    ]
    blocks += [
        (f"decoders.{4 - stage}", f"decoder{stage}.squeeze", f"decoder{stage}") for stage in (4, 3, 2, 1)
    ]
    for target, source, group in blocks:
        converter.convert_conv(target, f"{source}.0", f"{source}.1", group)
    _convert_stem_and_heads(converter, "trunk.stem", ("confidence.0", "distances.0", "angle.0"), [0, 1, 2, 3])
    threshold = description.threshold or _E2VTS_AUTHORS_THRESHOLD
    spec = DetectorSpec("east", threshold=threshold, min_score=threshold, cell_offset=0, side_multiple=64)
    # `resnet` is a second reference to the encoder's modules, and its unused classifier.
    return Checkpoint(converter.load_into(FotsEast(converter.widths), ignored_prefixes=("resnet.",)), spec)
