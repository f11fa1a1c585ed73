"""Float ONNX graphs: export, import, inspection and editing."""
