"""Ranking layers by how much an error in their weights changes the output."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto

from e2vts.runtime.recognition.ctc import compute_softmax

from ..graph.editing import build_graph, get_initializers, make_value_info
from ..graph.layers import Layer, compute_filter_peaks, iter_layers
from ..graph.session import create_session
from ..progress import track_progress

_NOISE_STD = 0.03  # Relative to each filter's peak: about four int8 steps, small enough to act linearly.
_MIN_SENSITIVITY = 1e-9  # Bit allocation divides by the sensitivity.


def measure_layer_sensitivity(graph: GraphProto, inputs: Sequence[np.ndarray]) -> dict[str, float]:
    """Return, by weight name, the squared output error over `inputs` per unit variance of weight noise.

    Noise is relative to each filter's peak, as quantization error is. The output is a detector's `score`,
    or the square root of a recognizer's class probabilities.
    """
    layers = list(iter_layers(graph))
    initializers = get_initializers(graph)
    exact_weights = {layer.name: initializers.pop(layer.name) for layer in layers}
    graph_inputs = [*graph.input, *map(make_value_info, exact_weights)]
    run_graph = create_session(build_graph(graph.node, graph_inputs, graph.output, initializers))

    def compute_scores(weights: dict[str, np.ndarray]) -> np.ndarray:
        outputs = [run_graph({"image": image, **weights}) for image in inputs]
        if "score" in outputs[0]:
            return np.concatenate([output["score"].ravel() for output in outputs])
        logits = np.concatenate([output["logits"][0] for output in outputs])
        return np.sqrt(logits if logits.min() >= 0 else compute_softmax(logits))

    exact_scores = compute_scores(exact_weights)
    rng = np.random.default_rng(0)

    def measure_error(layer: Layer) -> float:
        noise = rng.standard_normal(layer.weights.shape, np.float32) * _NOISE_STD
        weights = layer.weights + noise * compute_filter_peaks(layer.weights)
        noisy_weights = exact_weights | {
            layer.name: np.ascontiguousarray(layer.to_initializer_layout(weights))
        }
        squared_error = float(np.square(compute_scores(noisy_weights) - exact_scores).sum())
        return squared_error / _NOISE_STD**2 + _MIN_SENSITIVITY

    return {layer.name: measure_error(layer) for layer in track_progress(layers, "ranking layers")}
