"""The loss of fine-tuning: the distance to a teacher's outputs and features, and a recognizer's CTC loss."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from onnx import GraphProto
from torch import Tensor
from torch.nn import functional

from e2vts.models.data.dataset import Dataset
from e2vts.models.training.tasks.base import Batch
from e2vts.models.training.tasks.recognition import compute_word_loss
from e2vts.runtime.specs import DetectorSpec, RecognizerSpec

from ..graph.canonicalization import normalize_graph
from ..pipeline.context import PassContext
from ..pipeline.datasets import BuildDatasets
from ..pipeline.model import GraphModel
from .batches import AMPLE_REAL_WORD_COUNT, iter_input_batches
from .feature_loss import compress_features, compute_feature_loss, select_features
from .interpreter import GraphInterpreter
from .trainable_graph import TrainableGraph

# These values are empirical, for a few thousand steps on a CPU.
_REPLAY_BYTES = 512 << 20
_FEATURE_WEIGHT = 5.0  # Of each tensor's loss, where the outputs' has 1.
_LABEL_WEIGHT = 1.2
_FINAL_TEACHER_WEIGHT = 0.02  # Given ample real labels, which can be right where the teacher is wrong.
_DIVERGENCE_WEIGHT = 2.0  # Of a recognizer's outputs.
_TEMPERATURE = 2  # Of a recognizer's softmax.
_SIZE_OUTPUTS = {"distances", "sizes"}
_PROBABILITY_OUTPUTS = {"score", "small"}
_MIN_PROBABILITY = 1e-4  # Keeps a detector's logarithms finite.
_MIN_TEXT_FRACTION = 0.005  # Of the cells. It bounds the loss of a batch without text.
_MAX_LABELED_ALPHABET = 500  # Classes. Generated text would leave most of a larger alphabet untrained.


def can_use_labels(model: GraphModel, context: PassContext) -> bool:
    """Return whether `model` is a recognizer whose source reads the text that generated labels hold."""
    return (
        isinstance(model.spec, RecognizerSpec)
        and len(model.spec.alphabet) <= _MAX_LABELED_ALPHABET
        and not context.evaluator.validation_set.is_agreement
    )


class DistillationObjective:
    """Reproducing a teacher, and with `use_labels` also a recognizer's labels.

    A batch is the inputs, their labels, and the teacher's outputs and compressed features.
    """

    learning_rate = 1e-3  # Empirical.

    def __init__(
        self, model: GraphModel, teacher: GraphProto, datasets: BuildDatasets, *, use_labels: bool = False
    ) -> None:
        example = model.make_example_input()
        self._model = model
        self._teacher = GraphInterpreter(normalize_graph(teacher, example), example)
        self._datasets = datasets
        self._use_labels = use_labels
        real_fraction = (
            min(1, _count_words(datasets.training_set) / AMPLE_REAL_WORD_COUNT) if use_labels else 0
        )
        self._final_teacher_weight: float = _FINAL_TEACHER_WEIGHT**real_fraction
        student = GraphInterpreter(normalize_graph(model.graph, example), example)
        # A graph that takes one example at a time can order the positions differently.
        is_aligned = student.supports_batches == self._teacher.supports_batches
        self._feature_axes = select_features(student.graph, self._teacher.graph) if is_aligned else {}

    def iter_batches(self, device: torch.device) -> Iterator[Batch]:
        """Yield batches without end: new ones, and cached ones while another thread prepares the next.

        `device` is where the teacher runs.
        """
        constants = self._teacher.copy_constants(device)
        inputs = iter_input_batches(self._model, self._datasets)

        def prepare_batch() -> Batch:
            images, labels = next(inputs)
            outputs, features = self._teacher.run_batch(images.to(device), constants, self._feature_axes)
            return images, labels, *outputs.values(), *map(compress_features, features)

        rng = self._datasets.create_rng("replay")
        cache: deque[Batch] = deque()
        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(prepare_batch)
            while True:
                batch = future.result()
                future = thread.submit(prepare_batch)
                yield batch
                for cached in rng.sample(cache, len(cache)):
                    if future.done():
                        break
                    yield cached
                cache.append(batch)
                while sum(part.nbytes for cached in cache for part in cached) > _REPLAY_BYTES:
                    cache.popleft()

    def compute_loss(self, student: TrainableGraph, batch: Batch, progress: float) -> Tensor:
        """Return the loss at `progress`, from 0 to 1, over which the weight of the teacher decays."""
        spec = self._model.spec
        images, labels, *targets = batch
        outputs, features = student(images, self._feature_axes)
        feature_losses = map(compute_feature_loss, features, targets[len(outputs) :], strict=True)
        loss = _FEATURE_WEIGHT * sum(feature_losses)
        if isinstance(spec, DetectorSpec):
            return loss + _compute_map_loss(
                outputs, dict(zip(self._teacher.output_names, targets, strict=False))
            )
        logits, teacher_logits = (
            _convert_to_logits(scores, spec) for scores in (*outputs.values(), targets[0])
        )
        loss = loss + _DIVERGENCE_WEIGHT * _compute_divergence(logits, teacher_logits)
        if not self._use_labels:
            return loss
        label_loss = compute_word_loss(logits, labels, images.shape[-1])
        return self._final_teacher_weight**progress * loss + _LABEL_WEIGHT * label_loss


def _count_words(dataset: Dataset) -> int:
    return len(dataset.words) + sum(int(scene.is_scored.sum()) for scene in dataset.scenes)


def _compute_divergence(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    actual, expected = (
        (scores / _TEMPERATURE).log_softmax(-1).flatten(0, 1) for scores in (logits, teacher_logits)
    )
    return _TEMPERATURE**2 * functional.kl_div(actual, expected, reduction="batchmean", log_target=True)


def _convert_to_logits(scores: Tensor, spec: RecognizerSpec) -> Tensor:
    scores = scores.float()
    return scores.clamp(min=torch.finfo(scores.dtype).tiny ** 0.5).log() if spec.probabilities else scores


def _compute_map_loss(outputs: dict[str, Tensor], targets: dict[str, Tensor]) -> Tensor:
    """Return a detector's cross-entropy plus its geometry's error on text, per cell of text."""
    score = targets["score"]
    loss = score.new_zeros(())
    for name, target in targets.items():
        output = outputs[name].float()
        if name in _PROBABILITY_OUTPUTS:
            probability = output * (1 - 2 * _MIN_PROBABILITY) + _MIN_PROBABILITY
            loss = loss - (target * probability.log() + (1 - target) * (1 - probability).log()).sum()
        else:
            error = (
                (output.abs() + 1).log() - (target.abs() + 1).log()
                if name in _SIZE_OUTPUTS
                else output - target
            )
            loss = loss + (error.abs() * score.repeat_interleave(target.shape[1] // score.shape[1], 1)).sum()
    return loss / (score.sum() + _MIN_TEXT_FRACTION * score.numel())
