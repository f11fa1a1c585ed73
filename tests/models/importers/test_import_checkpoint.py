"""Each importer against a forward pass written independently, from the published layout."""

import math
import string
import zipfile

import numpy as np
import pytest
import torch
from torch.nn import functional as f

from e2vts.compiler.pipeline.model import TorchModel
from e2vts.compiler.pipeline.stages import export_model, lower_model
from e2vts.models.importers import import_checkpoint
from e2vts.runtime import E2vtsError
from e2vts.runtime.backends import BackendSettings, load_model


class LazyLayers:
    """Makes each tensor when a forward pass first asks for it."""

    def __init__(self):
        self.state = {}
        self.random = torch.Generator().manual_seed(0)

    def get_tensor(self, name, *shape, scale=0.3):
        return self.state.setdefault(name, torch.randn(shape, generator=self.random) * scale)

    def apply_conv(self, x, name, filters, kernel=3, stride=1, padding=None, bias=True):
        weight = self.get_tensor(
            f"{name}.weight", filters, x.shape[1], kernel, kernel, scale=1.2 / kernel / x.shape[1] ** 0.5
        )
        padding = kernel // 2 if padding is None else padding
        return f.conv2d(
            x, weight, self.get_tensor(f"{name}.bias", filters) if bias else None, stride, padding
        )

    def apply_norm(self, x, name):
        mean, bias = (self.get_tensor(f"{name}.{key}", x.shape[1]) for key in ("running_mean", "bias"))
        variance, gain = (
            self.state.setdefault(f"{name}.{key}", torch.rand(x.shape[1], generator=self.random) + 0.5)
            for key in ("running_var", "weight")
        )
        return f.batch_norm(x, mean, variance, gain, bias)

    def apply_linear(self, x, name, outputs):
        return f.linear(
            x,
            self.get_tensor(f"{name}.weight", outputs, x.shape[-1]),
            self.get_tensor(f"{name}.bias", outputs),
        )

    def apply_bilstm(self, x, name, hidden=16):
        directions = []
        for side, steps in (("", x), ("_reverse", x.flip(0))):
            h = c = torch.zeros(x.shape[1], hidden)
            w_ih, w_hh = (
                self.get_tensor(f"{name}.weight_{k}_l0{side}", 4 * hidden, n)
                for k, n in (("ih", x.shape[2]), ("hh", hidden))
            )
            bias = sum(self.get_tensor(f"{name}.bias_{k}_l0{side}", 4 * hidden) for k in ("ih", "hh"))
            outputs = []
            for step in steps:
                i, forget, g, o = (step @ w_ih.T + h @ w_hh.T + bias).chunk(4, 1)
                c = forget.sigmoid() * c + i.sigmoid() * g.tanh()
                outputs.append(h := o.sigmoid() * c.tanh())
            directions.append(torch.stack(outputs[:: -1 if side else 1]))
        return torch.cat(directions, 2)


def run_meijieru(net, x, classes=37):
    for i, width in enumerate((8, 16, 24, 24, 32, 32, 40)):
        x = net.apply_conv(x, f"cnn.conv{i}", width, 2 if i == 6 else 3, padding=int(i < 6))
        x = (net.apply_norm(x, f"cnn.batchnorm{i}") if i in (2, 4, 6) else x).relu()
        x = f.max_pool2d(x, 2) if i < 2 else f.max_pool2d(x, 2, (2, 1), (0, 1)) if i in (3, 5) else x
    x = net.apply_linear(net.apply_bilstm(x[:, :, 0].permute(2, 0, 1), "rnn.0.rnn"), "rnn.0.embedding", 16)
    return net.apply_linear(net.apply_bilstm(x, "rnn.1.rnn"), "rnn.1.embedding", classes).transpose(0, 1)


def run_clovaai(net, x, classes=37, widths=(8, 16, 24, 24, 32, 32, 40)):
    for layer_index, width in zip((0, 3, 6, 8, 11, 14, 18), widths, strict=True):
        name = "FeatureExtraction.ConvNet."
        is_normed = layer_index in (11, 14)
        x = net.apply_conv(
            x,
            f"{name}{layer_index}",
            width,
            2 if layer_index == 18 else 3,
            padding=int(layer_index < 18),
            bias=not is_normed,
        )
        x = (net.apply_norm(x, f"{name}{layer_index + 1}") if is_normed else x).relu()
        x = (
            f.max_pool2d(x, 2)
            if layer_index < 6
            else f.max_pool2d(x, (2, 1))
            if layer_index in (8, 14)
            else x
        )
    x = x.mean(2).permute(2, 0, 1)
    for i in range(2):
        x = net.apply_linear(
            net.apply_bilstm(x, f"SequenceModeling.{i}.rnn"), f"SequenceModeling.{i}.linear", 16
        )
    return net.apply_linear(x, "Prediction", classes).transpose(0, 1)


def run_easyocr(net, x):
    return run_clovaai(net, x, 97, (32, 64, 128, 128, 256, 256, 256))


def upsample_like(x, like):
    return f.interpolate(x, like.shape[2:], mode="bilinear", align_corners=True)


def run_sakura_riven(net, rgb):
    x = rgb / 127.5 - 1
    layer_index = 0
    skips = []
    for width, depth in ((8, 2), (16, 2), (16, 3), (24, 3), (24, 3)):
        for _ in range(depth):
            x = net.apply_norm(
                net.apply_conv(x, f"extractor.features.{layer_index}", width),
                f"extractor.features.{layer_index + 1}",
            ).relu()
            layer_index += 3
        skips.append(x := f.max_pool2d(x, 2))
        layer_index += 1
    for n, width in enumerate((24, 24, 16, 16, 8, 8, 8), 1):
        if is_join := n in (1, 3, 5):
            x = torch.cat([upsample_like(x, skip := skips[3 - n // 2]), skip], 1)
        x = net.apply_norm(
            net.apply_conv(x, f"merge.conv{n}", width, 1 if is_join else 3), f"merge.bn{n}"
        ).relu()
    score, sides, angle = (
        net.apply_conv(x, f"output.conv{n}", count, 1).sigmoid() for n, count in ((1, 1), (2, 4), (3, 1))
    )
    top, bottom, left, right = (512 * sides).unbind(1)
    return score, torch.stack([top, right, bottom, left], 1), (angle - 0.5) * math.pi


def run_e2vts_authors(net, rgb):
    def apply_block(x, name, width, stride=1):
        return net.apply_norm(net.apply_conv(x, f"{name}.0", width, 3, stride), f"{name}.1").relu()

    mean, deviation = (torch.tensor(v).view(3, 1, 1) for v in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    x = net.apply_norm(
        net.apply_conv((rgb / 255 - mean) / deviation, "conv1.0", 8, 7, 2, bias=False), "conv1.1"
    ).relu()
    x = f.max_pool2d(x, 2)
    skips = []
    for stage, (width, depth) in enumerate(((8, 3), (16, 4), (24, 6), (32, 3)), 1):
        for index in range(depth):
            name = f"encoder{stage}.{index}"
            stride = 2 if stage > 1 and not index else 1
            y = net.apply_norm(
                net.apply_conv(x, f"{name}.conv1", width, 3, stride, bias=False), f"{name}.bn1"
            ).relu()
            y = net.apply_norm(net.apply_conv(y, f"{name}.conv2", width, bias=False), f"{name}.bn2")
            if stride == 2:
                x = net.apply_norm(
                    net.apply_conv(x, f"{name}.downsample.0", width, 1, 2, bias=False), f"{name}.downsample.1"
                )
            x = (x + y).relu()
        skips.append(x)
    x = apply_block(apply_block(x, "center.0", 32, 2), "center.1", 48)
    for stage, skip in zip((4, 3, 2, 1), skips[::-1], strict=True):
        x = torch.cat(
            [skip, upsample_like(apply_block(x, f"decoder{stage}.squeeze", skip.shape[1]), skip)], 1
        )
    x = apply_block(x, "remove_artifacts", 16) / 64
    for key in ("weight", "bias"):  # Keeps the random logits off the sigmoids' flat ends.
        net.state[f"remove_artifacts.1.{key}"] = net.state[f"remove_artifacts.1.{key}"] / 64
    net.get_tensor("resnet.fc.weight", 10, 32)
    score, sides, angle = (
        net.apply_conv(x, f"{name}.0", count, 1).sigmoid()
        for name, count in (("confidence", 1), ("distances", 4), ("angle", 1))
    )
    return score, 640 * sides, angle * math.pi / 2 - math.pi / 4


def save_and_import(net, directory, alphabet=None, prefix="", wrap=False):
    state = {prefix + name: tensor for name, tensor in net.state.items()}
    torch.save({"model_state_dict": state, "epoch": 3} if wrap else state, directory / "model.pth")
    return import_checkpoint(directory / "model.pth", alphabet)


def run_on_both_backends(checkpoint, image):
    model = export_model(
        TorchModel(architecture=checkpoint.architecture, spec=checkpoint.spec, network=checkpoint.network)
    )
    for backend in ("onnx", "tflite"):
        yield load_model(backend, lower_model(model, backend).files[0], BackendSettings())({"image": image})


@pytest.mark.parametrize(
    ("layout", "prefix", "height", "alphabet"),
    [
        (run_meijieru, "", 32, "0123456789abc"),
        (run_clovaai, "module.module.", 32, "0123456789abc"),
        (run_easyocr, "module.", 64, '0123456789!"#'),
    ],
)
def test_imported_recognizer_matches_reference(tmp_path, layout, prefix, height, alphabet):
    net = LazyLayers()
    image = torch.randn(1, 1, height, 100, generator=torch.Generator().manual_seed(1))
    expected = layout(net, image).numpy()
    checkpoint = save_and_import(net, tmp_path, prefix=prefix)
    assert checkpoint.spec.alphabet.startswith(alphabet) and checkpoint.spec.height == height
    for outputs in run_on_both_backends(checkpoint, image.numpy()):
        assert outputs["logits"] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("layout", "wrap"), [(run_sakura_riven, False), (run_e2vts_authors, True)])
def test_imported_detector_matches_reference(tmp_path, layout, wrap):
    net = LazyLayers()
    bgr = np.random.default_rng(0).integers(0, 256, (1, 64, 128, 3), np.uint8)
    score, distances, counterclockwise_angle = layout(
        net, torch.tensor(bgr[..., ::-1].copy()).permute(0, 3, 1, 2).float()
    )
    assert 0.02 < score.mean() < 0.98 and score.std() > 1e-3
    for outputs in run_on_both_backends(
        save_and_import(net, tmp_path, prefix="module." * wrap, wrap=wrap), bgr
    ):
        for name, expected in (
            ("score", score),
            ("distances", distances),
            ("angle", -counterclockwise_angle),
        ):
            assert outputs[name] == pytest.approx(expected.numpy(), abs=1e-3, rel=1e-3)


def test_an_unusual_alphabet_must_be_given(tmp_path):
    run_meijieru(net := LazyLayers(), torch.zeros(1, 1, 32, 100), classes=11)
    assert save_and_import(net, tmp_path, string.digits).spec.alphabet == string.digits
    for alphabet, cause in (
        (None, "give --alphabet"),
        ("abc", "reads 10 characters, but the alphabet has 3"),
    ):
        with pytest.raises(E2vtsError, match=cause):
            save_and_import(net, tmp_path, alphabet)


def test_the_toml_file_gives_the_alphabet_and_moves_the_blank(tmp_path):
    image = torch.randn(1, 1, 32, 100, generator=torch.Generator().manual_seed(1))
    logits = run_meijieru(net := LazyLayers(), image, classes=4)
    (tmp_path / "letters.txt").write_text("x\ny\nz\n")
    (tmp_path / "model.toml").write_text('alphabet = "letters.txt"\nblank = "last"\n')
    checkpoint = save_and_import(net, tmp_path)
    assert checkpoint.spec.alphabet == "xyz"
    torch.testing.assert_close(checkpoint.network(image)[0], logits[..., [3, 0, 1, 2]], atol=2e-3, rtol=0)
    assert save_and_import(net, tmp_path, alphabet="abc").spec.alphabet == "abc"
    for content, cause in (("blank = 37", "blank is 37, but"), ("mean = 0.5", "mean does not apply")):
        (tmp_path / "model.toml").write_text(content)
        with pytest.raises(E2vtsError, match=cause):
            save_and_import(net, tmp_path, alphabet="abc")


def test_the_toml_file_overrides_a_detectors_published_threshold(tmp_path):
    run_e2vts_authors(net := LazyLayers(), torch.zeros(1, 3, 64, 64))
    assert save_and_import(net, tmp_path).spec.threshold == 0.95
    (tmp_path / "model.toml").write_text("threshold = 0.6")
    spec = save_and_import(net, tmp_path, prefix="model._orig_mod.").spec
    assert spec.threshold == spec.min_score == 0.6


@pytest.mark.parametrize(
    ("added", "removed", "cause"),
    [
        ("Transformation.GridGenerator.P_hat", "-", "would be lost, such as 'Transformation.GridGen"),
        ("SequenceModeling.0.rnn.weight_ih_l1", "-", "would be lost, such as 'SequenceModeling.0.rnn"),
        ("Prediction.generator.weight", "Prediction", "lacks the tensor 'Prediction.weight'"),
        ("Prediction.bias", "SequenceModeling", "lacks the tensor 'SequenceModeling.0.rnn.weight_ih_l0'"),
    ],
    ids=["rectifier", "deeper LSTM", "attention decoder", "no LSTM"],
)
def test_other_variants_of_a_layout_are_refused(tmp_path, added, removed, cause):
    run_clovaai(net := LazyLayers(), torch.zeros(1, 1, 32, 100))
    net.state = {name: tensor for name, tensor in net.state.items() if not name.startswith(removed)}
    net.get_tensor(added, 3)
    with pytest.raises(E2vtsError, match=f"{cause}.*only as clovaai's None-VGG-BiLSTM-CTC"):
        save_and_import(net, tmp_path)


def test_an_unknown_layout_is_pointed_to_onnx(tmp_path):
    torch.save({"fc.weight": torch.zeros(3)}, tmp_path / "model.pth")
    with pytest.raises(E2vtsError, match=r"first key is 'fc\.weight'.*torch\.onnx\.export"):
        import_checkpoint(tmp_path / "model.pth")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.pth", b"", "not a checkpoint"),
        ("page.pth", b"<!DOCTYPE html>Sign in to download", "a web page"),
        ("pointer.pth", b"version https://git-lfs.example/spec/v1", "git lfs pull"),
        ("east.tflite", b"\x1c\0\0\0TFL3", "TFLite model.*tf2onnx"),
        ("frozen_east.pb", b"\n\x12\n\x05input", "TensorFlow graph.*--graphdef"),
        ("inference.pdmodel", b"\n\x12", "paddle2onnx"),
        ("crnn.h5", b"\x89HDF\r\n", "Keras"),
        ("cut.safetensors", b"\xff\0\0\0\0\0\0\0{", "damaged"),
    ],
)
def test_other_formats_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(E2vtsError, match=f"{name}: .*{cause}"):
        import_checkpoint(tmp_path / name)


def test_torchscript_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        for member in ("model/data.pkl", "model/constants.pkl"):
            archive.writestr(member, b"")
    with pytest.raises(E2vtsError, match="TorchScript"):
        import_checkpoint(tmp_path / "model.pt")
