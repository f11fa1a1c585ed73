"""Lowering a float graph and its quantization plan to an inference library's file format.

To add a backend, write a module that implements `base.Backend`, list it here, and give it a loader in
`runtime.backends`.
"""

BACKEND_MODULES = {"onnx": ".onnx", "tflite": ".tflite"}
"""The module of each backend, relative to this package. It is imported on first use."""
