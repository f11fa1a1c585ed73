import numpy as np
import pytest
from support.graphs import CASES, make_input

from e2vts.compiler.graph.editing import get_initializers
from e2vts.compiler.graph.layers import count_macs, iter_layers
from e2vts.compiler.graph.session import create_shape_probe


@pytest.mark.parametrize(
    ("name", "shape", "mac_count"),
    [
        ("conv", (8, 8, 3, 3), 16 * 24 * 8 * 8 * 9),
        ("matmul_time_major", (5, 8), 24 * 8 * 5),
        ("lstm", (8, 6, 8), 24 * 2 * 4 * 6 * (8 + 6)),
    ],
)
def test_layers_have_filters_first_and_an_exact_mac_count(name, shape, mac_count):
    graph = CASES[name].build_graph()
    layer = next(layer for layer in iter_layers(graph) if layer.name == "w")
    assert layer.weights.shape == shape
    np.testing.assert_array_equal(layer.to_initializer_layout(layer.weights), get_initializers(graph)["w"])
    shapes = create_shape_probe(graph)({"image": make_input(graph)})
    assert count_macs(graph, shapes) == 16 * 24 * 4 * 8 + mac_count
