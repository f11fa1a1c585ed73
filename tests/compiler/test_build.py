import pytest

from e2vts.compiler import build_bundle
from e2vts.runtime import E2vtsError


def test_unwritable_output_fails_before_any_model_is_loaded(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(E2vtsError, match=r"cannot write --output in .*file"):
        build_bundle(output=tmp_path / "file/dist/bundle", detector="missing.onnx")
