"""Measuring the ranges of activations."""

from collections.abc import Iterable, Sequence

import numpy as np
from onnx import GraphProto

from ..graph.session import create_session
from ..progress import track_progress

_RANGE_PERCENTILE = 95  # Of the inputs' extremes. Empirical: clipping the rest buys a finer scale.


def calibrate_activation_ranges(
    graph: GraphProto, names: Iterable[str], inputs: Sequence[np.ndarray]
) -> dict[str, tuple[float, float]]:
    """Return the (low, high) range of each tensor in `names`, over `inputs` to `image`."""
    names = list(names)
    if not names:
        return {}
    run_graph = create_session(graph, names)
    extremes = [
        [(-tensor.min(), tensor.max()) for tensor in run_graph({"image": image}).values()]
        for image in track_progress(inputs, "calibrating")
    ]
    bounds = np.percentile(extremes, _RANGE_PERCENTILE, axis=0).tolist()
    return {name: (-negated_low, high) for name, (negated_low, high) in zip(names, bounds, strict=True)}
