"""Distilling hidden features, which supervise a pruned network far more densely than its outputs do.

The student's features should linearly predict the teacher's. That needs no correspondence between their
channels, and the regression has a closed form, so it adds no parameters.
"""

import math

import numpy as np
import torch
from onnx import GraphProto
from torch import Tensor

from .least_squares import compute_gram_matrix, find_linear_layers

# These values are empirical.
_FEATURE_COUNT = 6
_SKIPPED_FRACTION = 0.3  # Of the layers. The first ones have large outputs, and lose little to pruning.
_MAX_POSITIONS = 2048  # Of one tensor in one batch.
_MAX_TARGET_CHANNELS = 128


def select_features(student: GraphProto, teacher: GraphProto) -> dict[str, int]:
    """Return the channel axis, by name, of evenly spaced tensors that a linear layer reads in both graphs."""
    student_axes, teacher_axes = (
        {
            layer.node.input[0]: 1 if layer.node.op_type == "Conv" else -1
            for layer in find_linear_layers(graph).values()
        }
        for graph in (student, teacher)
    )
    shared = [item for item in student_axes.items() if item in teacher_axes.items()]
    shared = shared[math.ceil(_SKIPPED_FRACTION * len(shared)) :]
    indices = np.linspace(len(shared) - 1, 0, min(_FEATURE_COUNT, len(shared))).round().astype(int)
    return dict(shared[index] for index in indices)


def _sample_positions(features: Tensor) -> Tensor:
    """Return evenly spaced rows of `features` (positions, channels), centered."""
    rows = features[:: math.ceil(len(features) / _MAX_POSITIONS)].float()
    return rows - rows.mean(0)


def compress_features(features: Tensor) -> Tensor:
    """Return a teacher's `features` (positions, channels) as a float16 target with a mean square of 1.

    A random projection of the channels preserves squared errors in expectation, and saves cache memory.
    """
    rows = _sample_positions(features)
    if rows.shape[1] > _MAX_TARGET_CHANNELS:
        rows = rows @ torch.randn(rows.shape[1], _MAX_TARGET_CHANNELS, device=rows.device)
    return (rows / rows.square().mean().sqrt().clamp(min=1e-12)).half()


def compute_feature_loss(features: Tensor, target: Tensor) -> Tensor:
    """Return the fraction of the variance of `target` that no linear function of `features` explains."""
    with torch.autocast(features.device.type, enabled=False):
        rows = _sample_positions(features)
        target = target.float()
        with torch.no_grad():  # At the optimal weights, their own gradient is zero.
            weights = torch.linalg.solve(compute_gram_matrix(rows), rows.T @ target)
        return (rows @ weights - target).square().mean()
