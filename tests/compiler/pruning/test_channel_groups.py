import numpy as np
import pytest
from support.graphs import CASES, Case, make_input, parse_graph

from e2vts.compiler.graph.canonicalization import normalize_graph
from e2vts.compiler.pruning.channel_groups import find_channel_groups


def find_groups(graph, example=None):
    example = make_input(graph) if example is None else example
    return find_channel_groups(normalize_graph(graph, example), example).groups


def get_widths(groups):
    return {group.name: len(group.channel_ids) for group in groups}


def test_groups_of_a_foreign_network_follow_its_structure(foreign_model):
    groups = find_groups(foreign_model.graph, foreign_model.make_example_input())
    assert not any(group.blocker for group in groups)
    # `project` joins the group of `down`, and `depthwise` and `excite` that of `expand`.
    expected = {"detector": [32, 32, 64, 16, 32], "recognizer": [16, 32, 32, 16, 16, 16, 16]}
    assert list(get_widths(groups).values()) == expected[foreign_model.task]


def test_channels_that_reach_an_output_form_no_group():
    assert get_widths(find_groups(CASES["conv"].build_graph())) == {"x": 8}
    assert find_groups(CASES["residual_block"].build_graph()) == []


def test_sum_with_a_concatenation_splits_a_layer_into_two_groups():
    body = "a = Conv(image, u) b = Conv(image, v) c = Concat<axis=1>(a, b) s = Add(c, x) y = Conv(s, w)"
    graph = Case(body, {"u": (3, 4, 1, 1), "v": (5, 4, 1, 1), "w": (2, 8, 1, 1)}).build_graph()
    assert list(get_widths(find_groups(graph)).values()) == [3, 5]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("z = LRN<size=3>(x)", "LRN node 'z'"),
        ("z = Softmax<axis=1>(x)", "Softmax node 'z'"),
        ("z = Conv<group=2>(x, grouped)", "Conv node 'z'"),
        ("m = ReduceMean<axes=[1]>(x) z = Sub(x, m)", "ReduceMean node 'm'"),
        ("t = Concat<axis=1>(image, image) z = Add(x, t)", "Add node 'z'"),
        (
            "r = Reshape(x, split) t = Transpose<perm=[0, 2, 1, 3]>(r) z = Reshape(t, joined)",
            "Reshape node 'r'",
        ),
    ],
)
def test_group_that_touches_an_unsupported_node_is_blocked_and_others_are_not(nodes, cause):
    graph = parse_graph(
        f"x = Conv(image, u) {nodes} h = Conv(z, v) y = Conv(h, w)",
        u=(8, 4, 1, 1),
        v=(6, 8, 1, 1),
        w=(2, 6, 1, 1),
        grouped=(8, 4, 1, 1),
        split=np.int64([1, 2, 4, -1]),
        joined=np.int64([1, 8, 16, -1]),
    )
    assert {group.name: group.blocker for group in find_groups(graph)} == {
        "x": f"{cause} cannot be pruned",
        "h": None,
    }
