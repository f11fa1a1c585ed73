"""A detector and a recognizer that the project does not define, as a user would export them."""

import io
import warnings

import onnx
import torch
from torch import nn
from torch.nn import functional


def make_block(inputs, outputs, kernel=3, stride=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    nn.init.kaiming_normal_(conv.weight)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class ForeignDetector(nn.Module):
    """A text map at the input's size, with a depthwise residual block, attention and a concatenation."""

    def __init__(self):
        super().__init__()
        self.stem = make_block(3, 32, stride=2)
        self.down = make_block(32, 32, stride=2)
        self.expand = make_block(32, 64, 1)
        self.depthwise = make_block(64, 64, groups=64)
        self.squeeze = nn.Conv2d(64, 16, 1)
        self.excite = nn.Conv2d(16, 64, 1)
        self.project = nn.Conv2d(64, 32, 1)
        self.merge = make_block(64, 32)
        self.head = nn.Conv2d(32, 1, 1)

    def forward(self, image):
        skip = self.stem(image)
        stream = self.down(skip)
        inner = self.depthwise(self.expand(stream))
        gate = self.excite(self.squeeze(inner.mean((2, 3), keepdim=True)).relu()).sigmoid()
        stream = stream + self.project(inner * gate)
        merged = self.merge(torch.cat([functional.interpolate(stream, skip.shape[2:]), skip], 1))
        return functional.interpolate(self.head(merged), scale_factor=2.0).sigmoid()


class ForeignRecognizer(nn.Module):
    """Time-major CTC scores, from flattened columns, a two-layer BiLSTM and a linear layer on (T * N, C)."""

    def __init__(self, class_count=11):
        super().__init__()
        self.convs = nn.Sequential(
            make_block(3, 16, stride=2), make_block(16, 32, stride=2), nn.MaxPool2d((4, 1))
        )
        self.embedding = nn.Linear(64, 32)
        self.lstm = nn.LSTM(32, 16, num_layers=2, bidirectional=True)
        self.classifier = nn.Linear(32, class_count)

    def forward(self, image):
        features = self.convs(image)
        sequence = features.reshape(len(features), 64, -1).permute(2, 0, 1)
        states, _ = self.lstm(self.embedding(sequence).relu())
        step_count, batch_size, width = states.shape
        return self.classifier(states.reshape(step_count * batch_size, width)).view(
            step_count, batch_size, -1
        )


def export_network(network, shape=(1, 3, 32, 64), dynamic_axes=(3,)):
    """Return the `ModelProto` of `network`, whose input may vary on `dynamic_axes`."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(shape),),
            file,
            dynamo=False,
            input_names=["x"],
            dynamic_axes={"x": {axis: f"axis{axis}" for axis in dynamic_axes}},
        )
    return onnx.load_from_string(file.getvalue())


def save_foreign_model(task, path):
    """Write a seeded model for `task`. The recognizer reads digits."""
    torch.manual_seed(0)
    if task == "detector":
        model = export_network(ForeignDetector(), dynamic_axes=(2, 3))
    else:
        model = export_network(ForeignRecognizer())
        onnx.helper.set_model_props(model, {"character": "\n".join("0123456789")})
    onnx.save(model, path)
    return path
