from dataclasses import replace

import pytest
from onnx import helper
from support.compiler import make_graph_model

from e2vts.compiler.cost.networks import NetworkWork
from e2vts.compiler.cost.operators import _KINDS, Precisions, count_node_work
from e2vts.compiler.cost.planning import build_stand_in
from e2vts.compiler.graph.editing import build_graph, get_initializers, make_value_info
from e2vts.runtime.backends import BACKENDS
from e2vts.runtime.cost.tables import compute_total_cycles
from e2vts.runtime.filters.early_exit import EVIDENCE
from e2vts.targets.costs import load_core_tables
from e2vts.targets.profiles import list_board_names, load_target

PIXEL_COUNT = 640 * 384


def test_convolution_counts_whole_tiles_and_its_relu_is_free():
    model = build_stand_in(make_graph_model("detector", width=20), 0, "int8")
    precisions = Precisions(model.plan.weights, model.plan.activations)
    work = count_node_work(model.graph, precisions, NetworkWork(model).shapes)
    index = [node.name for node in model.graph.node].index("conv1")
    assert work[index]["int8.shallow_conv.macs"] == PIXEL_COUNT * 24 * 184
    assert not work[index + 1]
    assert work[-1] == {"float.transcendental.elements": PIXEL_COUNT, "conversions": PIXEL_COUNT, "nodes": 1}


def test_every_board_has_a_table_that_prices_every_float_operator():
    for name in list_board_names():
        table = load_core_tables()[load_target(name).cpu]
        assert table.operators.keys() == set(BACKENDS)
        assert 0 < table.core.slowdown[0] <= table.core.slowdown[1] <= table.core.slowdown[2]
        for cycles in table.operators.values():
            assert {f"float.{kind}.elements" for kind in _KINDS.values() if kind != "view"} <= cycles.keys()


@pytest.mark.parametrize("backend", BACKENDS)
def test_int8_and_a_newer_core_cost_less(backend):
    model = make_graph_model("detector", width=32)
    int8, floating = (
        NetworkWork(build_stand_in(model, 0, mode)).compute_cycles(backend) for mode in ("int8", "none")
    )
    assert int8["cortex-a76"] < int8["cortex-a72"] < int8["cortex-a53"]
    assert all(int8[cpu] < floating[cpu] for cpu in int8)


def test_manifest_cost_separates_the_head_and_adds_up_to_the_whole():
    model = make_graph_model("detector")
    nodes = [*model.graph.node, helper.make_node("Identity", ["input1"], [EVIDENCE])]
    outputs = [*model.graph.output, make_value_info(EVIDENCE)]
    work = NetworkWork(
        replace(model, graph=build_graph(nodes, model.graph.input, outputs, get_initializers(model.graph)))
    )
    cost = work.build_model_cost("onnx")
    head = {"detector.calls": 1, "detector.pixels": PIXEL_COUNT}
    tail = {"detector.tail_calls": 1, "detector.tail_pixels": PIXEL_COUNT}
    layers = {layer.name: layer.cycles["cortex-a72"] for layer in work.list_layer_costs("onnx")}
    expected_tail = layers["conv1"] + layers["conv2"] + layers["score"]
    assert compute_total_cycles(cost.cycles["cortex-a72"], tail) == pytest.approx(expected_tail, rel=0.01)
    total = work.compute_cycles("onnx")["cortex-a72"]
    assert compute_total_cycles(cost.cycles["cortex-a72"], head | tail) == pytest.approx(total, rel=1e-4)
    assert cost.activation_bytes_per_pixel == 4 * (16 + 16 + 1)  # At conv2, the evidence's input is live too.
