import numpy as np
import onnx
import pytest
import torch
from support.foreign_networks import export_network, save_foreign_model
from torch import nn
from torch.nn import functional

from e2vts.compiler.graph.onnx_import import import_onnx
from e2vts.compiler.graph.session import create_session
from e2vts.compiler.pipeline.source import SourceModel
from e2vts.models.data.alphabets import read_alphabet
from e2vts.runtime import E2vtsError
from e2vts.runtime.detection.postprocessing import decode_east
from e2vts.runtime.recognition.recognizer import Recognizer

BGR_COLORS = {"r": (0, 0, 255), "g": (0, 255, 0), "b": (255, 0, 0), "_": (255, 255, 255)}


class ColorReader(nn.Module):
    """Reads each 8 columns as the class of the nearest color in `classes`, where _ is the white blank."""

    def __init__(
        self, classes="_rgb", layout="ntc", order="bgr", mean=(0.5,) * 3, std=(0.5,) * 3, nhwc=False
    ):
        super().__init__()
        colors = torch.tensor([BGR_COLORS[name][:: 1 if order == "bgr" else -1] for name in classes]) / 255
        self.colors = ((colors - torch.tensor(mean)) / torch.tensor(std))[None, :, :, None]
        self.permutation = ["nct".index(axis) for axis in layout]
        self.nhwc = nhwc

    def forward(self, image):
        columns = functional.avg_pool2d(image.permute(0, 3, 1, 2) if self.nhwc else image, (32, 8))
        return (-20 * (columns.transpose(1, 2) - self.colors).abs().mean(2)).permute(self.permutation)


class DarkBoxEast(nn.Module):
    """Gives EAST's outputs for the bounding box of the pixels that are dark in red."""

    def __init__(self, order, nhwc, angle=0.0):
        super().__init__()
        self.order = order
        self.nhwc = nhwc
        self.angle = angle

    def forward(self, image):
        red = image.permute(0, 3, 1, 2)[:, :1] / 127.5 - 1 if self.nhwc else image[:, :1]
        is_dark = (functional.max_pool2d(-red, 4) > 0).float()
        score = is_dark.amax(2, keepdim=True) * is_dark.amax(3, keepdim=True)
        sides = {"t": score.cumsum(2) - 1, "l": score.cumsum(3) - 1}
        sides |= {"b": score.sum(2, keepdim=True) - sides["t"], "r": score.sum(3, keepdim=True) - sides["l"]}
        geometry = torch.cat([*(4 * sides[side] for side in self.order), self.angle * score], 1)
        return (geometry.permute(0, 2, 3, 1), score.permute(0, 2, 3, 1)) if self.nhwc else (score, geometry)


def save_network(directory, network, shape=(1, 3, 32, 192), toml="", dynamic_axes=()):
    onnx.save(export_network(network, shape, dynamic_axes), directory / "model.onnx")
    (directory / "model.toml").write_text(toml)
    return directory / "model.onnx"


def read_colors(path, alphabet, text="rggb"):
    _, spec, graph = import_onnx(path, alphabet)
    crop = np.uint8([[BGR_COLORS[name] for name in "_".join(text).ljust(24, "_")]]).repeat(32, 0).repeat(8, 1)
    reading = Recognizer(create_session(graph), spec).read_crop(crop)
    assert reading.confidence > 0.9
    return reading.text


@pytest.mark.parametrize("classes", ["_rgb", "rgb_"])
@pytest.mark.parametrize("layout", ["ntc", "tnc", "nct"])
def test_blank_position_and_output_layout_are_detected(tmp_path, classes, layout):
    assert read_colors(save_network(tmp_path, ColorReader(classes, layout)), "rgb") == "rggb"


def test_channels_last_input_is_detected(tmp_path):
    assert read_colors(save_network(tmp_path, ColorReader(nhwc=True), (1, 32, 192, 3)), "rgb") == "rggb"


def test_toml_states_normalization_channel_order_blank_and_alphabet(tmp_path):
    network = ColorReader("r_gb", "nct", "rgb", mean=(0.9, 0.5, 0.1), std=(0.2, 0.3, 0.9))
    toml = """alphabet = "RGB"
        blank = 1
        mean = [0.9, 0.5, 0.1]
        std = [0.2, 0.3, 0.9]
        channel_order = "rgb"
        output_layout = "nct"
    """
    path = save_network(tmp_path, network, toml=toml)
    assert read_colors(path, None) == "RGGB"
    _, _, graph = import_onnx(path, None)
    red = np.float32([-1, -1, 1]).reshape(1, 3, 1, 1) * np.ones((32, 192), np.float32)
    assert create_session(graph)({"image": red})["logits"][0, 0, 1] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("source", ["metadata", "file"])
def test_dictionary_entries_may_have_several_code_points(tmp_path, source):
    model = export_network(ColorReader(), (1, 3, 32, 192), ())
    alphabet = None
    if source == "metadata":
        onnx.helper.set_model_props(model, {"character": "a\n🇫🇷\nch\n"})
    else:
        (tmp_path / "keys.txt").write_bytes("\ufeffa\r\n🇫🇷\r\nch\r\n".encode())
        alphabet = read_alphabet(str(tmp_path / "keys.txt"))
    onnx.save(model, tmp_path / "model.onnx")
    assert read_colors(tmp_path / "model.onnx", alphabet) == "a🇫🇷🇫🇷ch"


@pytest.mark.parametrize(
    ("order", "nhwc", "toml"),
    [("trbl", True, ""), ("tblr", False, ""), ("lrtb", False, ""), ("rblt", True, 'distance_order = "rblt"')],
)
def test_east_of_a_fixed_size_finds_a_box_at_another_size(tmp_path, order, nhwc, toml):
    shape = (1, 320, 320, 3) if nhwc else (1, 3, 320, 320)
    architecture, spec, graph = import_onnx(
        save_network(tmp_path, DarkBoxEast(order, nhwc), shape, toml), None
    )
    image = np.full((1, 96, 160, 3), 255, np.uint8)
    image[:, 20:44, 40:120, 2] = 0
    (quad,), _ = decode_east(create_session(graph)({"image": image}), (160, 96), spec)
    assert architecture == "onnx-east"
    np.testing.assert_allclose(quad, [[40, 20], [120, 20], [120, 44], [40, 44]], atol=0.5)


def test_east_angle_becomes_clockwise(tmp_path):
    _, _, graph = import_onnx(save_network(tmp_path, DarkBoxEast("tblr", False, 0.3), (1, 3, 64, 64)), None)
    outputs = create_session(graph)({"image": np.zeros((1, 32, 32, 3), np.uint8)})
    np.testing.assert_allclose(outputs["angle"], -0.3)


def test_rgb_detector_sees_the_same_colors_as_its_source(tmp_path):
    network = nn.Sequential(nn.Conv2d(3, 1, 1), nn.Sigmoid())
    toml = 'channel_order = "rgb"\nmean = [0.485, 0.456, 0.406]\nstd = [0.229, 0.224, 0.225]\nthreshold = 0.6'
    _, spec, graph = import_onnx(save_network(tmp_path, network, toml=toml, dynamic_axes=(2, 3)), None)
    image = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3), np.uint8)
    rgb = (image[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = network(torch.tensor(rgb).float().permute(0, 3, 1, 2)).detach()
    np.testing.assert_allclose(create_session(graph)({"image": image})["score"], expected, atol=1e-5)
    assert (spec.decoder, spec.threshold) == ("db", 0.6)


def test_external_weights_are_read_from_beside_the_model_and_enter_its_digests(tmp_path):
    path = save_foreign_model("recognizer", tmp_path / "model.onnx")
    expected = import_onnx(path, None).graph
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")
    assert import_onnx(path, None).graph == expected
    (tmp_path / "model.toml").write_text("blank = 0")
    assert len(SourceModel("recognizer", str(path)).companion_digests) == 2
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(E2vtsError, match=r"'model\.onnx\.data', which is not a file in the same directory"):
        import_onnx(path, None)


@pytest.mark.parametrize(
    ("network", "toml", "alphabet", "message"),
    [
        (ColorReader(), "", None, "which 3 characters"),
        (ColorReader(), "", "rgbxy", "reads 3 characters, but the alphabet has 5"),
        (ColorReader(), "blank = 4", "rgb", "blank is 4, but the model has 4 classes"),
        (ColorReader(), 'output_layout = "tnc"', "rgb", "output_layout 'tnc' does not fit"),
        (ColorReader(), "threshold = 0.5", "rgb", "threshold.* does not apply to a recognizer"),
        (nn.Conv2d(3, 1, 1), "blank = 0", None, "blank.* does not apply to a detector"),
        (nn.Conv2d(3, 2, 1), "", None, r"expected one text map.*\(1, 2, "),
        (nn.Flatten(), "", None, r"expected CTC scores.*\(1, 18432\)"),
        (nn.Linear(192, 192), "", None, "input size is fixed"),
    ],
)
def test_unsupported_model_or_description_is_refused_with_the_cause(
    tmp_path, network, toml, alphabet, message
):
    with pytest.raises(E2vtsError, match=rf"model\.onnx: .*{message}"):
        import_onnx(save_network(tmp_path, network, toml=toml), alphabet)
