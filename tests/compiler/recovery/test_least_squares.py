import numpy as np
import pytest
import torch
from support.graphs import CASES, make_input, parse_graph

from e2vts.compiler.graph.canonicalization import normalize_graph
from e2vts.compiler.graph.editing import build_graph, get_initializers
from e2vts.compiler.graph.session import create_session
from e2vts.compiler.passes.dct_projection import DctProjectionPass
from e2vts.compiler.recovery.least_squares import reconstruct_layers

INPUTS = torch.rand(32, 4, 8, 24, generator=torch.Generator().manual_seed(0)) * 4 - 2


def measure_error(graph, teacher):
    actual, expected = (
        create_session(each)({"image": make_input(teacher, 8)})["y"] for each in (graph, teacher)
    )
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "name", ["conv_stride_2_1", "conv_asymmetric_padding", "residual_block", "matmul_time_major", "lstm"]
)
def test_reconstruction_restores_perturbed_weights(name):
    teacher = CASES[name].build_graph()
    teacher = normalize_graph(teacher, make_input(teacher))
    initializers = get_initializers(teacher)
    initializers |= {"w": initializers["w"] * 0.2, "b": initializers["b"] + 1}
    student = build_graph(teacher.node, teacher.input, teacher.output, initializers)
    assert measure_error(student, teacher) > 0.3
    assert measure_error(reconstruct_layers(student, teacher, {}, INPUTS).graph, teacher) < 0.03


def test_projected_weights_lie_in_the_subspace_and_beat_plain_projection():
    # The second layer reads 25 channels of rank 4, so the subspace has room for its function.
    teacher = parse_graph("x = Conv(image, u) y = Conv(x, w)", u=(25, 4, 1, 1), w=(4, 25, 3, 3))
    teacher = normalize_graph(teacher, make_input(teacher))
    project = DctProjectionPass(0.5, 0).project_weight
    graph, filter_scales = reconstruct_layers(teacher, teacher, {}, INPUTS, project, {"w"})
    weights = torch.tensor(get_initializers(graph)["w"] / filter_scales["w"][:, None, None, None])
    np.testing.assert_allclose(project(weights), weights, atol=1e-5)
    initializers = get_initializers(teacher)
    initializers["w"] = project(torch.tensor(initializers["w"])).numpy()
    plain = build_graph(teacher.node, teacher.input, teacher.output, initializers)
    assert measure_error(graph, teacher) < 0.3 * measure_error(plain, teacher)
