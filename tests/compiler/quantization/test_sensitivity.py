import numpy as np
from support.graphs import make_input, parse_graph

from e2vts.compiler.quantization.sensitivity import measure_layer_sensitivity


def test_attenuated_branch_is_less_sensitive_by_the_square_of_its_gain():
    body = "a = Conv(image, w) b = Conv(image, v) c = Mul(b, gain) score = Add(a, c)"
    graph = parse_graph(body, "score", w=(32, 4, 3, 3), v=(32, 4, 3, 3), gain=np.float32(0.1))
    sensitivities = measure_layer_sensitivity(graph, [make_input(graph)])
    assert 70 < sensitivities["w"] / sensitivities["v"] < 140
