"""TFLite files give the same outputs in tflite-runtime 2.14, the last release under that name."""

import numpy as np
from support.cli import assert_success, require_dependency, run_command
from support.graphs import CASES, build_plan, make_input
from uv import find_uv_bin

from e2vts.compiler.backends.base import lower_graph
from e2vts.runtime.backends import BackendSettings, load_model

RUN_MODELS = """
import pathlib, numpy as np
from tflite_runtime.interpreter import Interpreter
for path in pathlib.Path().glob("*.tflite"):
    model = Interpreter(str(path))
    image = np.load(f"{path.stem}.input.npy")
    index = model.get_input_details()[0]["index"]
    model.resize_tensor_input(index, image.shape)
    model.allocate_tensors()
    model.set_tensor(index, image)
    model.invoke()
    np.save(f"{path.stem}.output.npy", model.get_tensor(model.get_output_details()[0]["index"]))
"""
# The largest difference of any element, as a fraction of the output's range. Kernels round differently,
# and in dynamic mode each runtime also chooses its own activation ranges.
TOLERANCES = {"float": 1e-5, "dynamic": 6 / 255, "int8": 4 / 255}


def test_every_lowering_rule_agrees_with_litert(tmp_path):
    result = run_command(find_uv_bin(), "python", "find", "--no-project", "3.11")
    require_dependency(result.returncode == 0, "Python 3.11, the last that tflite-runtime supports")
    python = result.stdout.strip()
    install = [find_uv_bin(), "pip", "install", "--python", python, "--target", tmp_path / "libraries"]
    assert_success(run_command(*install, "tflite-runtime==2.14.0", "numpy<2"))
    expected_outputs = {}
    for name, case in CASES.items():
        graph = case.build_graph()
        image = make_input(graph, 8, 40)
        for mode in TOLERANCES:
            (file,) = lower_graph(graph, build_plan(graph, mode, image), "tflite", make_input(graph))
            (tmp_path / f"{name}-{mode}.tflite").write_bytes(file)
            np.save(tmp_path / f"{name}-{mode}.input.npy", image)
            expected_outputs[name, mode] = load_model("tflite", file, BackendSettings())({"image": image})[
                "y"
            ]
    assert_success(run_command(python, "-c", RUN_MODELS, cwd=tmp_path, env={"PYTHONPATH": "libraries"}))
    for (name, mode), expected in expected_outputs.items():
        actual = np.load(tmp_path / f"{name}-{mode}.output.npy")
        tolerance = TOLERANCES[mode] * np.ptp(np.append(expected, 0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=f"{name} in {mode}")
