import numpy as np
import pytest
from support.graphs import CASES, Case, make_input

from e2vts.compiler.graph.canonicalization import normalize_graph
from e2vts.compiler.graph.editing import build_graph, get_initializers
from e2vts.compiler.graph.layers import count_parameters
from e2vts.compiler.graph.session import create_session
from e2vts.compiler.pruning.channel_groups import find_channel_groups
from e2vts.compiler.pruning.removal import remove_channels


def disconnect_channels(graph, channels, is_kept):
    """Return `graph` at its full width, with zeros in every weight that reads a removed channel."""
    initializers = get_initializers(graph)
    for node in (node for node in graph.node if node.output[0] in channels.input_ids):
        mask = is_kept[channels.input_ids[node.output[0]]]
        shape = {"Conv": (-1, 1, 1), "MatMul": (-1, 1), "LSTM": (-1,)}[node.op_type]
        initializers[node.input[1]] = initializers[node.input[1]] * mask.reshape(shape)
        if node.op_type == "LSTM":
            mask = is_kept[channels.output_ids[node.output[0]]][:, None]
            initializers[node.input[2]] = initializers[node.input[2]] * mask
    return build_graph(graph.node, graph.input, graph.output, initializers)


def assert_removal_equals_disconnection(graph, example, other_example):
    graph = normalize_graph(graph, example)
    channels = find_channel_groups(graph, example)
    is_kept = np.ones(channels.id_count, bool)
    rng = np.random.default_rng(0)
    for _, ids, blocker in channels.groups:
        assert blocker is None
        is_kept[rng.permutation(ids)[: len(ids) // 2]] = False
    pruned = remove_channels(graph, channels, is_kept)
    assert count_parameters(pruned) < 0.6 * count_parameters(graph)
    (actual,) = create_session(pruned)({"image": other_example}).values()
    (expected,) = create_session(disconnect_channels(graph, channels, is_kept))(
        {"image": other_example}
    ).values()
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_foreign_network_is_pruned_exactly_and_keeps_its_dynamic_size(foreign_model):
    examples = (foreign_model.make_example_input(large) for large in (False, True))
    assert_removal_equals_disconnection(foreign_model.graph, *examples)


@pytest.mark.parametrize(
    "case",
    [
        Case("z = Mul(x, k) y = Conv(z, w)", {"k": (8, 1, 1)}),
        Case("z = PRelu(x, k) y = Conv(z, w)", {"k": (1, 8, 1, 1)}),
        Case("z = BatchNormalization(x, k, k, k, one) y = Conv(z, w)", {"k": (8,), "one": np.ones(8, "f")}),
        Case("a = Conv(x, k) z = Conv(a, k) y = Conv(z, w)", {"k": (8, 8, 1, 1)}),
        Case('z = Resize(x, "", "", size) y = Conv(z, w)', {"size": np.int64([1, 8, 5, 7])}),
        Case("p = GlobalMaxPool(x) z = Flatten(p) y = Gemm<transB=1, alpha=2.0>(z, k)", {"k": (3, 8)}),
        Case(
            CASES["lstm"].body.replace("y =", "z =") + " y = MatMul(z, k)", CASES["lstm"][1] | {"k": (12, 3)}
        ),
    ],
    ids=["scale", "prelu", "batch_norm", "shared_weights", "resize_to_size", "gemm", "lstm"],
)
def test_parameters_and_shapes_follow_the_removed_channels(case):
    graph = case._replace(initializers={"w": (3, 8, 3, 3)} | case.initializers).build_graph()
    assert_removal_equals_disconnection(graph, make_input(graph), make_input(graph, 8, 40))
