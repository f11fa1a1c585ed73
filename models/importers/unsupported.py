"""Names of the model formats that are not imported, and how to convert each."""

import zipfile
from pathlib import Path

_TENSORFLOW = "convert it to ONNX with `python -m tf2onnx.convert {}`"
_PADDLE = "export an inference model, and convert it to ONNX with `paddle2onnx`"
_ORIGINAL = "export the model that it was converted from to ONNX"
_KERAS = "a Keras model; load it in Keras and call `model.export('model.onnx', format='onnx')`"

_BY_SIGNATURE = {
    (4, b"TFL3"): f"a TFLite model; {_TENSORFLOW.format('--tflite')}",
    (0, b"\x89HDF"): _KERAS,
    (0, b"version https://git-lfs"): "a Git LFS pointer; run `git lfs pull` to download the model",
    (0, b"<!doctype html"): "a web page, not a model; download the file again",
    (0, b"<html"): "a web page, not a model; download the file again",
    (0, b"\x1f\x8b"): "a gzip archive; extract it",
    (257, b"ustar"): "a tar archive; extract it",
}
"""By the offset and the value of the magic bytes, which are compared without case."""
_BY_ZIP_MEMBER = {
    "constants.pkl": "a TorchScript file; save the original model's state_dict(), or export it to ONNX",
    "archive_format": "a torch.export program; pass it to `torch.onnx.export`",
    "model.weights.h5": _KERAS,
}
_BY_SUFFIX = {
    ".onnx": "an ONNX model, which can be built but not trained",
    ".pb": f"a TensorFlow graph; {_TENSORFLOW.format('--graphdef')} (or `--saved-model`)",
    **dict.fromkeys((".index", ".meta"), f"a TensorFlow checkpoint; {_TENSORFLOW.format('--checkpoint')}"),
    **dict.fromkeys((".pdmodel", ".pdiparams", ".pdparams"), f"a PaddlePaddle model; {_PADDLE}"),
    **dict.fromkeys((".caffemodel", ".prototxt"), "a Caffe model; convert it to ONNX with `caffe2onnx`"),
    **dict.fromkeys((".engine", ".trt"), f"a TensorRT engine; {_ORIGINAL}"),
    ".mlmodel": f"a Core ML model; {_ORIGINAL}",
    ".xml": f"an OpenVINO model; {_ORIGINAL}",
    ".param": f"an ncnn model; {_ORIGINAL}",
    ".t7": "a Lua Torch model; port its weights to PyTorch",
    ".traineddata": "a Tesseract model, which has no conversion to ONNX",
}


def describe_unsupported_file(path: Path) -> str:
    """Return what `path` is, which is neither safetensors nor a `torch.save` file, and how to convert it."""
    with path.open("rb") as file:
        header = file.read(512).lower()
    for (offset, signature), description in _BY_SIGNATURE.items():
        if header.startswith(signature.lower(), offset):
            return f"is {description}"
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = {Path(name).name for name in archive.namelist()}
        descriptions = (text for member, text in _BY_ZIP_MEMBER.items() if member in members)
        return f"is {next(descriptions, 'a zip archive; extract it')}"
    if path.suffix.lower() in _BY_SUFFIX:
        return f"is {_BY_SUFFIX[path.suffix.lower()]}"
    return "not a checkpoint: expected safetensors, a `torch.save` file, or ONNX with the suffix .onnx"
