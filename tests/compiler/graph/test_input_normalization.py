import numpy as np
import pytest
from support.graphs import make_input, parse_graph

from e2vts.compiler.graph.input_normalization import prepend_input_normalization
from e2vts.compiler.graph.session import create_session


@pytest.mark.parametrize(
    ("mean", "std", "node_count"),
    [((128,) * 3, (64,) * 3, 2), ((127.5,) * 3, (127.5,) * 3, 3), ((104, 116, 124), (57, 58, 59), 4)],
)
def test_pixels_are_standardized_with_minimal_nodes(mean, std, node_count):
    graph = prepend_input_normalization(parse_graph("y = Identity(image)", channels=3), mean, std)
    image = make_input(graph)
    expected = ((image - np.array(mean)) / std).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(create_session(graph)({"image": image})["y"], expected, atol=1e-5)
    assert len(graph.node) - 1 == node_count
