import re

import pytest
from ai_edge_litert import schema_py_generated as schema
from support.graphs import CASES, ONNX_ONLY_CASES, build_plan, make_input

from e2vts.compiler.backends.base import lower_graph
from e2vts.runtime.errors import E2vtsError

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def lower_case(case, mode):
    graph = case.build_graph()
    image = make_input(graph)
    return lower_graph(graph, build_plan(graph, mode, image), "tflite", image)[0]


@pytest.mark.parametrize("mode", ["float", "int8"])
@pytest.mark.parametrize("reason", ONNX_ONLY_CASES)
def test_unsupported_node_is_refused_with_its_reason(reason, mode):
    with pytest.raises(E2vtsError, match=f"{re.escape(reason)}.*; use --backend onnx"):
        lower_case(ONNX_ONLY_CASES[reason], mode)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("stem_6x6_stride_4", ["QUANTIZE", "PAD", "CONV_2D"]),
        ("residual_block", ["QUANTIZE", "TRANSPOSE", "CONV_2D", "CONV_2D", "ADD"]),
        ("resize_nearest", ["QUANTIZE", "TRANSPOSE", "CONV_2D", "CONCATENATION", "DEPTH_TO_SPACE"]),
    ],
)
def test_int8_model_converts_only_at_its_input_and_output(name, expected):
    model = schema.ModelT.InitFromPackedBuf(lower_case(CASES[name], "int8"))
    codes = [model.operatorCodes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]
    assert [OPERATOR_NAMES[code.builtinCode] for code in codes] == [*expected, "TRANSPOSE", "DEQUANTIZE"]
