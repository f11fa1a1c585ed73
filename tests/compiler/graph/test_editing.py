import numpy as np
from support.graphs import make_input, parse_graph

from e2vts.compiler.graph.editing import extract_subgraph, get_consumers, rename_tensors
from e2vts.compiler.graph.session import create_session


def make_branching_graph():
    body = "x = Conv(image, w) a = Relu(x) b = Conv(x, v) y = Add(a, b)"
    return parse_graph(body, w=(8, 4, 1, 1), v=(8, 8, 1, 1))


def test_extract_subgraph_drops_unused_nodes_and_initializers():
    graph = extract_subgraph(make_branching_graph(), ["a"])
    assert [node.output[0] for node in graph.node] == ["x", "a"]
    assert [tensor.name for tensor in graph.initializer] == ["w"]


def test_get_consumers_lists_nodes_in_graph_order():
    consumers = get_consumers(make_branching_graph())
    assert [node.op_type for node in consumers["x"]] == ["Relu", "Conv"]
    assert consumers["y"] == []


def test_rename_tensors_keeps_the_function_and_its_argument():
    graph = make_branching_graph()
    image = make_input(graph)
    renamed = rename_tensors(graph, {"image": "input", "y": "a", "a": "y", "w": "weights"})
    assert graph == make_branching_graph()
    expected = create_session(graph)({"image": image})["y"]
    np.testing.assert_array_equal(create_session(renamed)({"input": image})["a"], expected)
