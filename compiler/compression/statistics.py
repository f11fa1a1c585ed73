"""Statistics of each convolution's input, which decide how finely each DCT frequency is coded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import GraphProto
from scipy.fft import dctn

from ..graph.layers import iter_layers
from ..graph.session import create_session

_PATCHES_PER_INPUT = 24  # Empirical: the power is averaged over channels too, so few are needed.


@dataclass(frozen=True)
class InputStatistics:
    """Describes the kernel-sized patches that a convolution reads."""

    mean: np.ndarray
    """(input channels,)."""
    power: np.ndarray
    """(kernel height, kernel width): the variance of each DCT coefficient, averaged over channels."""


def measure_conv_inputs(graph: GraphProto, inputs: Sequence[np.ndarray]) -> dict[str, InputStatistics]:
    """Return the statistics of each convolution, by weight name, over `inputs` to `image`."""
    convs = [layer for layer in iter_layers(graph) if layer.node.op_type == "Conv"]
    run_graph = create_session(graph, dict.fromkeys(layer.node.input[0] for layer in convs))
    rng = np.random.default_rng(0)
    means = defaultdict(list)
    patches = defaultdict(list)
    for image in inputs:
        tensors = run_graph({"image": image})
        for node, name, weights in convs:
            features = tensors[node.input[0]][0]
            kernel_shape = weights.shape[2:]
            means[name].append(features.mean((1, 2)))
            row_padding, column_padding = np.maximum(0, np.subtract(kernel_shape, features.shape[1:]))
            padded = np.pad(features, [(0, 0), (0, row_padding), (0, column_padding)])
            windows = sliding_window_view(padded, kernel_shape, (1, 2))
            rows, columns = (rng.integers(side, size=_PATCHES_PER_INPUT) for side in windows.shape[1:3])
            patches[name].append(windows[:, rows, columns])
    return {
        name: InputStatistics(
            np.mean(means[name], 0),
            dctn(np.concatenate(patches[name], 1), axes=(2, 3), norm="ortho").var(1).mean(0),
        )
        for name in means
    }
