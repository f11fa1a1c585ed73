"""Stage III: a linear SVM on an inner feature map, which lets the detector stop early."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import torch
from onnx import GraphProto, helper
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from e2vts.models.data.examples import Scene
from e2vts.models.networks.layers import DetectorNetwork
from e2vts.models.synthetic.augmentation import apply_camera_degradation
from e2vts.models.synthetic.colors import render_gradient, sample_color
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.scenes import SceneRenderer
from e2vts.models.synthetic.special_layouts import sample_single_character
from e2vts.runtime.detection.postprocessing import DECODERS
from e2vts.runtime.filters.early_exit import EVIDENCE
from e2vts.runtime.geometry.overlap import compute_intersection_areas
from e2vts.runtime.geometry.quads import (
    compute_areas,
    compute_heights,
    compute_widths,
    convert_quads_to_rboxes,
    convert_rboxes_to_quads,
    pad_quads,
)
from e2vts.runtime.specs import DetectorSpec

from ..graph.editing import build_graph, get_initializers, make_value_info
from ..graph.session import create_session
from ..pipeline.context import PassContext
from ..pipeline.model import GraphModel, Task
from ..pipeline.results import Report
from ..progress import track_progress
from ..settings import BuildSettings
from .base import GraphPass, PassResult

# All of these values are empirical.
_SCENE_COUNT = 160  # Crops with text that the SVM is fitted on.
_LONE_CHARACTER_COUNT = 60  # Further crops for the fit, of the text that gives the least evidence.
_LONE_CHARACTER_HEIGHTS = (10, 190)  # Pixels.
_GRAD_CAM_SCENE_COUNT = 24
_MIN_GRAD_CAM_AUC = 0.9  # The shallowest exit layer with this ROC area is used, or else the deepest.
_CELLS_PER_SCENE = 150  # Negative examples. Positives are a third as many.
_MISSED_WORDS_PERCENT = 5  # Of the detected words, those that may fall below the threshold.
_SAFETY_MARGIN = 0.5  # In SVM margins, for footage that differs from the training crops.
_MIN_TEXT_HEIGHT = 7  # Pixels. Smaller words are illegible, and are not positives.
_MIN_VISIBLE_FRACTION = 0.3  # Of a word's short side. A word with less inside the image is a negative.
_ONNX_EXIT_STRIDE = 16  # Input pixels per cell, for a graph that has no exit layers.
_BLUR_SIGMA = 12  # Pixels: enough to make any text in a crop illegible.
_BACKGROUND_SIDE = 256  # Pixels, as the crops with text.
_BACKGROUND_TEXT_HEIGHT = 20  # Pixels: the scale of the camera degradation on text-free crops.


@dataclass(frozen=True)
class ExitClassifier:
    layer: str
    """The tensor that the SVM reads."""
    grad_cam: dict[str, float]
    """The ROC area of each candidate layer. Empty for an ONNX source."""
    rejected_negatives: float
    """The fraction of the text-free and blurred training crops that exit early."""


@dataclass(frozen=True)
class EarlyExitReport(Report):
    early_exit: ExitClassifier


class EarlyExitPass(GraphPass):
    """Adds the output `EVIDENCE` to a detector: an SVM's decision value for each cell of a feature map.

    Each cell is classified, not the image's mean, so that one small word prevents the exit. Lowering
    splits the graph at this output. Disabled for recognizers.
    """

    name = "early exit"
    failure_hint = "give --data like your footage"

    @classmethod
    def from_settings(cls, settings: BuildSettings, task: Task) -> Self | None:
        return cls() if task == "detector" else None

    def run(self, model: GraphModel, context: PassContext) -> PassResult[GraphModel]:
        rng = context.datasets.create_rng("early exit")
        scenes = context.datasets.sample_scene_crops(_SCENE_COUNT, rng)
        layer, roc_areas = _select_exit_layer(model, scenes[:_GRAD_CAM_SCENE_COUNT])
        renderer = context.datasets.generator.scenes
        scenes += [_render_lone_character(renderer, rng) for _ in range(_LONE_CHARACTER_COUNT)]
        text_scene_count = len(scenes)
        for scene in scenes[: _SCENE_COUNT // 8]:
            scenes.append(Scene(cv2.GaussianBlur(scene.load_image(), (0, 0), _BLUR_SIGMA)))
        for _ in range(_SCENE_COUNT // 2):
            background = renderer.render_background(rng, _BACKGROUND_SIDE, _BACKGROUND_SIDE)
            scenes.append(Scene(apply_camera_degradation(rng, background, _BACKGROUND_TEXT_HEIGHT)))
        session = create_session(model.graph, [layer])
        features = [
            session({"image": scene.load_image()[None]})[layer][0].transpose(1, 2, 0)
            for scene in track_progress(scenes, "extracting features")
        ]
        weights, bias = _fit_svm(scenes, features)
        decision_maps = [cells @ weights + bias for cells in features[:_SCENE_COUNT]]
        bias -= _compute_threshold(model, scenes[:_SCENE_COUNT], decision_maps)
        rejected_fraction = np.mean(
            [(cells @ weights + bias).max() <= 0 for cells in features[text_scene_count:]]
        )
        return PassResult(
            replace(model, graph=add_evidence_output(model.graph, layer, weights, bias)),
            EarlyExitReport(ExitClassifier(layer, roc_areas, round(float(rejected_fraction), 3))),
        )


def add_evidence_output(graph: GraphProto, layer: str, weights: np.ndarray, bias: float) -> GraphProto:
    """Return `graph` with the output `EVIDENCE`: a 1x1 convolution of `layer` by `weights` (channels,)."""
    tensors = {"svm.weight": weights.reshape(1, -1, 1, 1), "svm.bias": np.array([bias], np.float32)}
    svm = helper.make_node("Conv", [layer, *tensors], [EVIDENCE], "svm", kernel_shape=[1, 1])
    outputs = [*graph.output, make_value_info(EVIDENCE)]
    return build_graph([*graph.node, svm], graph.input, outputs, get_initializers(graph) | tensors)


def _render_lone_character(renderer: SceneRenderer, rng: RandomGenerator) -> Scene:
    """Render one digit or capital on a plain wall."""
    scene = Scene(render_gradient(rng, sample_color(rng), _BACKGROUND_SIDE, _BACKGROUND_SIDE, 0))
    character = sample_single_character(renderer.layouts, rng)
    renderer.add_sign(rng, scene, [], rng.log_uniform(*_LONE_CHARACTER_HEIGHTS), 0, text_mask=character)
    return scene


def _select_exit_layer(model: GraphModel, scenes: list[Scene]) -> tuple[str, dict[str, float]]:
    """Return the name of the tensor to classify, and the Grad-CAM ROC area of each candidate."""
    if model.origin is None or not isinstance(model.origin.network, DetectorNetwork):
        return _find_last_tensor_at_stride(model.graph, model.make_example_input(), _ONNX_EXIT_STRIDE), {}
    roc_areas = _score_exit_layers(model.origin.network, scenes)
    adequate_layers = [name for name, area in roc_areas.items() if area >= _MIN_GRAD_CAM_AUC]
    return adequate_layers[0] if adequate_layers else list(roc_areas)[-1], roc_areas


def _score_exit_layers(network: DetectorNetwork, scenes: list[Scene]) -> dict[str, float]:
    """Return, for each exit layer, the ROC area with which Grad-CAM separates text cells from others."""
    images = torch.from_numpy(np.stack([scene.load_image() for scene in scenes]))
    with network.eval().capture_outputs(network.exit_layers) as activations:
        score = network(images)[0]
    gradients = torch.autograd.grad(score.sum(), list(activations.values()))
    roc_areas = {}
    for (name, features), gradient in zip(activations.items(), gradients, strict=True):
        maps = (gradient.mean((0, 2, 3), keepdim=True) * features).sum(1).detach().numpy()
        is_text = np.stack([_make_cell_mask(scene.quads, scene, maps.shape[1:]) for scene in scenes])
        roc_areas[name] = round(float(roc_auc_score(is_text.ravel(), maps.ravel())), 3)
    return roc_areas


def _find_last_tensor_at_stride(graph: GraphProto, example: np.ndarray, stride: int) -> str:
    """Return the input of the first convolution whose output is coarser than `stride`, or of the last."""
    convs = [node for node in graph.node if node.op_type == "Conv"]
    outputs = create_session(graph, [node.output[0] for node in convs])({"image": example})
    row_count = example.shape[1] // stride
    return next(
        (node for node in convs if 1 < outputs[node.output[0]].shape[2] < row_count), convs[-1]
    ).input[0]


def _make_cell_mask(quads: np.ndarray, scene: Scene, shape: tuple[int, ...]) -> np.ndarray:
    """Return which cells of a feature map of `shape` (rows, columns, ...) lie on `quads` (N, 4, 2)."""
    mask = np.zeros(shape[:2], np.uint8)
    scale = np.divide(shape[1::-1], scene.load_image().shape[1::-1])
    for quad in quads:
        cv2.fillConvexPoly(mask, np.rint((quad * scale - 0.5) * 16).astype(np.int32), (1,), shift=4)
    return mask.view(bool)


def _get_legible_quads(scene: Scene) -> np.ndarray:
    """Return the quads (N, 4, 2) of the words that are wholly inside the image and large enough to read."""
    scene = scene.mask_truncated_words()
    return scene.quads[scene.is_scored & (compute_heights(scene.quads) >= _MIN_TEXT_HEIGHT)]


def _find_truncated_words(scene: Scene) -> np.ndarray:
    """Return a mask (N,) of the words that the image's border makes illegible."""
    size = scene.load_image().shape[1::-1]
    visible_extents = np.clip(scene.quads.max(1), 0, size) - np.clip(scene.quads.min(1), 0, size)
    short_sides = np.minimum(compute_heights(scene.quads), compute_widths(scene.quads))
    return visible_extents.min(1) < _MIN_VISIBLE_FRACTION * short_sides


def _fit_svm(scenes: list[Scene], features: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """Return the weights (channels,) and bias of an SVM on `features`, each (rows, columns, channels).

    Positives lie along the center lines of words. Negatives are text-free, blurred or truncated, with
    one round of hard negative mining.
    """
    rng = np.random.default_rng(0)
    scene_positives = []
    scene_negatives = []
    for scene, cells in zip(scenes, features, strict=True):
        centers = convert_quads_to_rboxes(_get_legible_quads(scene)) * (1, 1, 0.8, 0.4, 1)
        is_center = _make_cell_mask(convert_rboxes_to_quads(centers), scene, cells.shape)
        scene_positives.append(rng.permutation(cells[is_center])[: _CELLS_PER_SCENE // 3])
        surroundings = pad_quads(scene.quads[~_find_truncated_words(scene)], 0.8)
        scene_negatives.append(cells[~_make_cell_mask(surroundings, scene, cells.shape)])
    positives = np.concatenate(scene_positives)
    negatives = np.concatenate([rng.permutation(cells)[:_CELLS_PER_SCENE] for cells in scene_negatives])
    mean = negatives.mean(0)
    deviation = np.concatenate([positives, negatives]).std(0) + 1e-3
    for _ in range(2):
        inputs = (np.concatenate([positives, negatives]) - mean) / deviation
        svm = LinearSVC(C=0.01, dual=False, tol=1e-2).fit(inputs, np.arange(len(inputs)) < len(positives))
        weights = (svm.coef_[0] / deviation).astype(np.float32)
        hardest = [cells[np.argsort(cells @ weights)[-_CELLS_PER_SCENE // 4 :]] for cells in scene_negatives]
        negatives = np.concatenate([negatives[::2], *hardest])
    return weights, float(svm.intercept_[0] - weights @ mean)


def _compute_threshold(model: GraphModel, scenes: list[Scene], decision_maps: list[np.ndarray]) -> float:
    """Return a decision value that nearly every word which the detector finds exceeds on its own cells."""
    spec = model.spec
    assert isinstance(spec, DetectorSpec)
    session = create_session(model.graph)
    peaks = []
    for scene, decisions in zip(track_progress(scenes, "choosing the threshold"), decision_maps, strict=True):
        words = _get_legible_quads(scene)
        if not len(words):
            continue
        image = scene.load_image()
        quads, _ = DECODERS[spec.decoder](session({"image": image[None]}), image.shape[1::-1], spec)
        is_detected = compute_intersection_areas(words, quads).max(1, initial=0) > compute_areas(words) / 2
        for word in words[is_detected]:
            mask = _make_cell_mask(pad_quads(word[None], 0.2), scene, decisions.shape)
            peaks.append(decisions[mask].max(initial=decisions.min()))
    peaks = peaks or [min(map(np.min, decision_maps))]
    return float(np.percentile(peaks, _MISSED_WORDS_PERCENT)) - _SAFETY_MARGIN
