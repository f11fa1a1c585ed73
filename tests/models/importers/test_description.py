import pytest

from e2vts.models.importers.description import ModelDescription, read_description
from e2vts.runtime import E2vtsError


def test_a_model_without_a_toml_file_has_an_empty_description(tmp_path):
    assert read_description(tmp_path / "model.onnx") == ModelDescription()


def test_values_are_normalized(tmp_path):
    content = '\ufeffblank = "last"\r\nmean = 0.5\r\nstd = [0.2, 0.3, 1]\r\nchannel_order = "RGB"\r\n'
    (tmp_path / "model.toml").write_bytes(content.encode())
    expected = ModelDescription(blank=-1, mean=(0.5, 0.5, 0.5), std=(0.2, 0.3, 1.0), channel_order="rgb")
    assert read_description(tmp_path / "model.onnx") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("blank = last", "invalid TOML"),
        ("blnak = 0", "unknown key 'blnak'"),
        ("blank = true", "blank must be a class index"),
        ("mean = [123.7, 116.3, 103.5]", r"scaled to 0\.\.1, not \[123\.7"),
        ("std = 0", "positive"),
        ('output_layout = "chw"', "not 'chw'"),
        ('alphabet = "missing.txt"', "missing.txt: no such file"),
    ],
)
def test_invalid_values_are_named(tmp_path, content, cause):
    (tmp_path / "model.toml").write_text(content)
    with pytest.raises(E2vtsError, match=cause):
        read_description(tmp_path / "model.onnx")
