import pytest
from support.foreign_networks import save_foreign_model

from e2vts.compiler.pipeline.source import SourceModel


@pytest.fixture(scope="session", params=["detector", "recognizer"])
def foreign_model(request, tmp_path_factory):
    """The `GraphModel` of an ONNX file from `support.foreign_networks`."""
    path = save_foreign_model(request.param, tmp_path_factory.mktemp("foreign") / "model.onnx")
    return SourceModel(request.param, str(path)).model
