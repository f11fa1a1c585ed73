"""The LiteRT backend, with XNNPACK."""

import threading

from ai_edge_litert.interpreter import Interpreter

from . import BackendSettings, Model, Tensors


def load_model(content: bytes, settings: BackendSettings) -> Model:
    """Wrap a TFLite flatbuffer. An interpreter is not thread-safe, so each thread creates its own."""
    local = threading.local()

    def run_model(inputs: Tensors) -> Tensors:
        shapes = {name: value.shape for name, value in inputs.items()}
        if not hasattr(local, "interpreter"):
            local.interpreter = Interpreter(model_content=content, num_threads=settings.threads)
            local.shapes = None
            local.inputs = {item["name"]: item["index"] for item in local.interpreter.get_input_details()}
            local.outputs = {item["name"]: item["index"] for item in local.interpreter.get_output_details()}
        interpreter = local.interpreter
        if shapes != local.shapes:
            for name, shape in shapes.items():
                interpreter.resize_tensor_input(local.inputs[name], shape)
            interpreter.allocate_tensors()
            local.shapes = shapes
        for name, value in inputs.items():
            interpreter.set_tensor(local.inputs[name], value)
        interpreter.reset_all_variables()  # Otherwise the LSTM state persists between words.
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in local.outputs.items()}

    return run_model
