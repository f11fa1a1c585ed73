"""Choosing the channels to keep.

Least squares can restore what a removed channel has in common with the kept ones. So channels are added
greedily, each time the one that most reduces the error that remains after that regression, measured at the
outputs of the layers that read the channels (column subset selection by pivoted Cholesky factorization).
"""

from collections.abc import Mapping, Sequence

import numpy as np
from onnx import GraphProto

from ..graph.editing import get_initializers
from ..graph.session import create_session
from .channel_groups import ChannelGraph

_POSITIONS_PER_INPUT = 256  # Of each feature map. Empirical: more do not change the selection's quality.
_RIDGE = 1e-4  # Relative to the mean variance, so that a nearly constant channel explains nothing.


def select_by_l1_norm(graph: GraphProto, channels: ChannelGraph, widths: Mapping[str, int]) -> np.ndarray:
    """Return a mask by channel ID of the `widths[name]` filters of each group with the largest ℓ1 norm."""
    initializers = get_initializers(graph)
    norms = np.zeros(channels.id_count)
    for node in (node for node in graph.node if node.output[0] in channels.output_ids):
        ids = channels.output_ids[node.output[0]]
        magnitudes = np.abs(initializers[node.input[1]])
        if node.op_type == "LSTM":
            layer_norms = magnitudes.sum(2).reshape(len(ids), -1, ids.shape[1]).sum(1)
        else:
            layer_norms = (
                magnitudes.sum(0) if node.op_type == "MatMul" else magnitudes.reshape(len(ids), -1).sum(1)
            )
        np.add.at(norms, ids, layer_norms)
    is_kept = np.ones(channels.id_count, bool)
    for name, ids, _ in channels.groups:
        is_kept[ids[np.argsort(-norms[ids], kind="stable")[widths[name] :]]] = False
    return is_kept


def select_by_output_error(
    graph: GraphProto, channels: ChannelGraph, widths: Mapping[str, int], inputs: Sequence[np.ndarray]
) -> np.ndarray:
    """Return a mask by channel ID of the `widths[name]` channels of each group that explain the most.

    `inputs` are calibration values of `image`.
    """
    groups = [group for group in channels.groups if widths[group.name] < len(group.channel_ids)]
    is_kept = np.ones(channels.id_count, bool)
    for group in groups:
        is_kept[group.channel_ids] = False
    consumers = _measure_consumers(graph, channels, ~is_kept, inputs)
    for consumer in consumers:
        consumer.select_inputs(is_kept[consumer.channel_ids])
    # Groups are interleaved in proportion to their widths, so that concatenated ones complement each other.
    turns = [(step / widths[group.name], group) for group in groups for step in range(widths[group.name])]
    affected = {
        group.name: [
            consumer for consumer in consumers if np.isin(consumer.channel_ids, group.channel_ids).any()
        ]
        for group in groups
    }
    for _, group in sorted(turns, key=lambda turn: turn[0]):
        gains = np.zeros(channels.id_count)
        for consumer in affected[group.name]:
            np.add.at(gains, consumer.channel_ids, consumer.compute_gains())
        candidates = group.channel_ids[~is_kept[group.channel_ids]]
        best = candidates[gains[candidates].argmax()]
        is_kept[best] = True
        for consumer in affected[group.name]:
            consumer.select_inputs(consumer.channel_ids == best)
    return is_kept


class _Consumer:
    """The part of one layer's input that the kept channels do not explain yet."""

    def __init__(self, channel_ids: np.ndarray, covariance: np.ndarray, weights: np.ndarray) -> None:
        """`covariance` is (inputs, inputs), and `weights` is (outputs and kernel positions, inputs)."""
        self.channel_ids = channel_ids
        self._residual = covariance
        self._ridge = _RIDGE * covariance.diagonal().mean() + 1e-12
        weighted = (weights.T @ weights).astype(float) @ covariance
        self._weighted_residual = weighted / max(np.trace(weighted), 1e-12)  # Each layer counts equally.

    def compute_gains(self) -> np.ndarray:
        """Return the fraction of the output's variance that keeping each input would newly explain."""
        explained = np.einsum("ij,ij->j", self._residual, self._weighted_residual)
        return explained / (self._residual.diagonal() + self._ridge)

    def select_inputs(self, mask: np.ndarray) -> None:
        for index in np.flatnonzero(mask):
            coefficients = self._residual[index] / (self._residual[index, index] + self._ridge)
            for matrix in (self._residual, self._weighted_residual):
                matrix -= np.outer(matrix[:, index], coefficients)


def _measure_consumers(
    graph: GraphProto, channels: ChannelGraph, is_prunable: np.ndarray, inputs: Sequence[np.ndarray]
) -> list[_Consumer]:
    reading = {name for name, ids in channels.input_ids.items() if is_prunable[ids].any()}
    nodes = [node for node in graph.node if node.output[0] in reading]
    if not nodes:
        return []
    run_graph = create_session(graph, dict.fromkeys(node.input[0] for node in nodes))
    rng = np.random.default_rng(0)
    samples: list[list[np.ndarray]] = [[] for _ in nodes]
    for image in inputs:
        tensors = run_graph({"image": image})
        for node, node_samples in zip(nodes, samples, strict=True):
            features = np.moveaxis(tensors[node.input[0]], 1 if node.op_type == "Conv" else -1, -1)
            rows = features.reshape(-1, features.shape[-1])
            node_samples.append(rows[rng.permutation(len(rows))[:_POSITIONS_PER_INPUT]])
    initializers = get_initializers(graph)
    consumers = []
    for node, node_samples in zip(nodes, samples, strict=True):
        rows = np.concatenate(node_samples)
        rows -= rows.mean(0)
        input_axis = {"Conv": 1, "LSTM": 2, "MatMul": 0}[node.op_type]
        weights = np.moveaxis(initializers[node.input[1]], input_axis, -1).reshape(-1, rows.shape[1])
        consumers.append(
            _Consumer(channels.input_ids[node.output[0]], (rows.T @ rows).astype(float), weights)
        )
    return consumers
