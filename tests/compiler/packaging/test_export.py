import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from click.testing import CliRunner
from support.compiler import make_context, make_graph_model
from support.images import render_text_image

from e2vts.compiler.backends.base import load_exporter
from e2vts.compiler.cli import main
from e2vts.compiler.passes.early_exit import add_evidence_output
from e2vts.compiler.passes.quantization import QuantizationPass
from e2vts.compiler.pipeline.inference import load_sessions
from e2vts.compiler.pipeline.stages import lower_model
from e2vts.runtime.bundle.loader import Bundle
from e2vts.runtime.recognition.preprocessing import preprocess_crop

RELEASED_BUNDLE = Path(__file__).parents[2] / "released/v1/bundle"


def run_stock_onnx_runtime(content, image):
    onnx.checker.check_model(content)
    session = onnxruntime.InferenceSession(content)
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, {"image": image}), strict=True))
    return outputs, session.get_modelmeta().custom_metadata_map


def run_stock_litert(content, image):
    interpreter = Interpreter(model_content=content)
    (tensor,) = interpreter.get_input_details()
    interpreter.resize_tensor_input(tensor["index"], image.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(tensor["index"], image)
    interpreter.invoke()
    outputs = {
        item["name"]: interpreter.get_tensor(item["index"]) for item in interpreter.get_output_details()
    }
    model = schema.ModelT.InitFromPackedBuf(content)
    return outputs, {
        item.name.decode(): bytes(model.buffers[item.buffer].data).decode() for item in model.metadata
    }


def assert_outputs_match(actual, sessions, image):
    tensors = sessions[0]({"image": image})
    if len(sessions) == 2:
        evidence = tensors.pop("evidence")
        tensors = sessions[1](tensors) | {"evidence": evidence}
    assert list(actual) == list(tensors)
    for name, expected in tensors.items():
        np.testing.assert_allclose(actual[name], expected, rtol=1e-4, atol=1e-4, err_msg=name)


def export_released_bundle(directory):
    return CliRunner().invoke(main, ["export", str(RELEASED_BUNDLE), str(directory)])


def test_stock_onnx_runtime_gives_the_released_bundles_outputs(tmp_path):
    assert export_released_bundle(tmp_path).exit_code == 0
    bundle = Bundle(RELEASED_BUNDLE)
    spec = bundle.manifest.recognizer_spec
    images = {
        "detector": render_text_image(size=(640, 352))[None],
        "recognizer": preprocess_crop(render_text_image({"HARBOUR": (120, 26)}, (240, 52)), spec)[None],
    }
    for task, image in images.items():
        outputs, metadata = run_stock_onnx_runtime((tmp_path / f"{task}.onnx").read_bytes(), image)
        assert_outputs_match(outputs, bundle.load_models(task, threads=1), image)
        description = json.loads((tmp_path / f"{task}.json").read_text())
        assert description["spec"] == json.loads(metadata["spec"])
        assert description["preprocessing"] == metadata["preprocessing"]
    assert metadata["alphabet"] == spec.alphabet


@pytest.mark.parametrize(
    ("backend", "run_stock"), [("onnx", run_stock_onnx_runtime), ("tflite", run_stock_litert)]
)
@pytest.mark.parametrize("mode", ["none", "dynamic", "int8", "mixed"])
def test_head_and_tail_are_joined_without_changing_the_outputs(backend, run_stock, mode):
    model = make_graph_model("detector")
    model = replace(model, graph=add_evidence_output(model.graph, "input1", np.ones(16, np.float32), 0))
    if mode != "none":
        quantization = QuantizationPass("dynamic" if mode == "dynamic" else "int8", backend, 8, 1, 5)
        model = quantization.run(model, make_context(model)).model
    if mode == "mixed":
        weights = {name: values for name, values in model.plan.weights.items() if name != "conv1.weight"}
        activations = {name: params for name, params in model.plan.activations.items() if name != "output1"}
        model = replace(model, plan=replace(model.plan, weights=weights, activations=activations))
    lowered = lower_model(model, backend)
    content = load_exporter(backend).export_parts(lowered.files, {"alphabet": "aß"}, lowered.weight_bits)
    image = model.make_example_input()[:, :64, :96].copy()
    outputs, metadata = run_stock(content, image)
    assert_outputs_match(outputs, load_sessions(lowered), image)
    assert metadata == {"alphabet": "aß"}


def test_export_replaces_an_earlier_export_but_not_the_users_model(tmp_path):
    assert [export_released_bundle(tmp_path).exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "recognizer.onnx").write_text("my source model")
    result = export_released_bundle(tmp_path)
    assert result.exit_code == 1 and "not from an earlier export" in result.stderr
    assert (tmp_path / "recognizer.onnx").read_text() == "my source model"
