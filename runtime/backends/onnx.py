"""The ONNX Runtime backend."""

import onnxruntime

from ..preflight import has_saturating_int8
from . import BackendSettings, Model, Tensors


def load_model(content: bytes, settings: BackendSettings) -> Model:
    """Create a CPU session for a serialized ONNX model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Fatal errors only.
    # Input shapes vary, and a memory plan cached for each would grow without bound.
    options.enable_mem_pattern = False
    # Busy-waiting threads consume energy between inferences.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if settings.full_range_weights and has_saturating_int8():  # Exact, as on ARM, at half the speed.
        options.add_session_config_entry("session.x64quantprecision", "1")
    # WeightBiasQuantization would quantize the layers that the build left in float.
    session = onnxruntime.InferenceSession(
        content, options, ["CPUExecutionProvider"], disabled_optimizers=["WeightBiasQuantization"]
    )
    output_names = [output.name for output in session.get_outputs()]

    def run_model(inputs: Tensors) -> Tensors:
        return dict(zip(output_names, session.run(output_names, inputs), strict=True))

    return run_model
