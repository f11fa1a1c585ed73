"""Batches of word crops, the CTC loss and word accuracy."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from e2vts.runtime.recognition.preprocessing import compute_input_width, preprocess_crop
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import RecognizerSpec
from e2vts.runtime.text.bidi import join_in_logical_order

from ...checkpoint import Checkpoint
from ...data.dataset import Dataset
from ...data.examples import WordImage
from ...data.word_crops import iter_word_crops
from ...evaluation.metrics import compute_word_accuracy
from ...inference import wrap_network
from ...networks import Network
from ...networks.layers import get_constant
from ...synthetic.generator import SyntheticDataGenerator
from ...synthetic.rng import RandomGenerator
from ..ctc_loss import compute_ctc_losses
from ..sampling.word_crops import WordCropSampler
from .base import HELD_OUT_ONE_IN, Batch, Logits, TrainingTask

_BATCH_PIXELS = 112 * 128 * 32
"""The size of a batch: that of 112 crops of 128x32 pixels."""
_BATCH_WIDTHS = np.array([32, 48, 64, 80, 112, 144, 192, 272, 400, 608, 864])
"""Crops are stretched to the nearest of these, in pixels at a height of 32: each shape needs a CUDA graph."""
_MAX_ASPECT = 36
"""Width / height of a 40-character code in a wide font; wider crops are skipped."""
_MAX_LABEL_LENGTH = 48
"""In characters; crops with longer labels are skipped."""

_DISTILLATION_TEMPERATURE = 2.0
"""Softmax temperature of both models in distillation (Hinton et al., 2015); empirical."""
_MIN_HELD_OUT_WORDS = 50
"""With fewer real words, synthetic ones are added to the validation set."""
_MAX_HELD_OUT_WORDS = 1000
"""Bounds the time of one validation."""
_LOSS_SOFT_LIMIT = 8
"""The CTC loss of one crop grows only logarithmically beyond this value; empirical."""
_MAX_WARP_STD = 1.4
"""Maximum standard deviation of the elastic warp, in pixels; empirical."""


def compute_word_loss(logits: Tensor, labels: Tensor, crop_width: int) -> Tensor:
    """Return the CTC loss of `logits` (N, T, classes) for `labels` (N, L), which are padded with 0."""
    losses = compute_ctc_losses(logits.log_softmax(-1), labels)
    # The few illegible crops would otherwise supply most of the gradient, and all of it noise.
    losses = _LOSS_SOFT_LIMIT * (losses / _LOSS_SOFT_LIMIT).log1p()
    # A batch of long words has fewer of them, each of which should count as much as a short one.
    return losses.mean() / 4 * min(1.0, 144 / crop_width) ** 0.5


class RecognitionTask(TrainingTask):
    """Trains a recognizer with the CTC loss; `extra_examples` are model-labelled words.

    A batch is float16 crops (N, C, H, W) and their classes (N, L), padded with 0.
    """

    metric = "word accuracy"

    def __init__(
        self,
        spec: RecognizerSpec,
        dataset: Dataset,
        generator: SyntheticDataGenerator,
        teacher: Checkpoint | None = None,
        extra_examples: Sequence[WordImage] = (),
    ) -> None:
        self.spec = spec

        training_set, held_out = dataset.split(HELD_OUT_ONE_IN)
        training_set.words += extra_examples
        if teacher is not None:
            assert isinstance(teacher.spec, RecognizerSpec)
            self.teacher = teacher.network
            # For each class, the teacher's, or -1 if it has none.
            self._teacher_classes = (0, *(teacher.spec.alphabet.find(c) + 1 or -1 for c in spec.alphabet))
        self.sampler = WordCropSampler(spec.alphabet, training_set, generator)
        held_out_crops = itertools.islice(iter_word_crops(held_out), _MAX_HELD_OUT_WORDS)
        self._held_out = [word_crop.to_word_image() for word_crop in held_out_crops]

    def iter_batches(self, rng: RandomGenerator) -> Iterator[Batch]:
        """Yield batches, each of one width, so that no crop is padded."""
        buckets: dict[int, list[tuple[np.ndarray, list[int]]]] = defaultdict(list)
        classes = {character: index for index, character in enumerate(self.spec.alphabet, 1)}
        while True:
            crop, text = self.sampler.sample_crop(rng)
            aspect = crop.shape[1] / crop.shape[0]
            if text is None or aspect > _MAX_ASPECT or len(text) > _MAX_LABEL_LENGTH:
                continue
            width = self._select_width(aspect * rng.log_uniform(0.85, 1.1))
            label_length = min(_MAX_LABEL_LENGTH, width // 4)
            if len(text) > label_length:
                continue
            batch = buckets[width]
            text = join_in_logical_order(
                text
            )  # CTC needs visual order, and the reordering is its own inverse.
            label = [classes[character] for character in text] + [0] * (label_length - len(text))
            batch.append((preprocess_crop(crop, self.spec, width), label))
            if len(batch) * max(width, 80) * self.spec.height >= _BATCH_PIXELS:
                crops, labels = zip(*buckets.pop(width), strict=True)
                yield torch.from_numpy(np.stack(crops)).half(), torch.tensor(labels)

    def _select_width(self, aspect: float) -> int:
        width = compute_input_width(aspect, self.spec)
        choices = _BATCH_WIDTHS * self.spec.height // 32
        return self.spec.width or int(choices[np.abs(np.log(choices / width)).argmin()])

    def augment_batch(self, batch: Batch) -> Batch:
        """Apply an elastic warp, a channel swap, uneven lighting, occlusion and inversion."""
        crops, *labels = batch
        crops = crops.float()
        count, _, height, width = crops.shape

        def sample_mask(probability: float) -> Tensor:
            return torch.rand(count, 1, 1, 1, device=crops.device) < probability

        def sample_smooth_noise(planes: int, length: int) -> Tensor:
            knots = torch.randn(count, planes, 3, 2 + width // length, device=crops.device)
            strength = torch.rand(count, 1, 1, 1, device=crops.device) * sample_mask(0.5)
            return functional.interpolate(knots * strength, (height, width), mode="bilinear")

        shift_x, shift_y = (_MAX_WARP_STD * sample_smooth_noise(2, height // 2)).unbind(1)
        x = torch.arange(width, device=crops.device) + 0.5 + shift_x
        y = torch.arange(height, device=crops.device)[:, None] + 0.5 + shift_y
        grid = torch.stack([2 * x / width - 1, 2 * y / height - 1], -1)
        crops = functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
        crops = torch.where(sample_mask(0.3), crops.flip(1), crops)
        gain, offset = (0.4 * sample_smooth_noise(2, height)).split(1, 1)
        crops = crops * gain.exp() + offset
        # Occlusions teach the LSTMs to use the rest of the word.
        crops = torch.where(sample_mask(0.25) & (sample_smooth_noise(1, height // 4) > 1.05), offset, crops)
        return torch.where(sample_mask(0.25), -crops, crops), *labels

    def compute_logits(self, network: Network, batch: Batch) -> Logits:
        (logits,) = network(batch[0].float().contiguous(memory_format=torch.channels_last))
        return {"logits": logits.float()}

    def compute_label_loss(self, logits: Logits, batch: Batch) -> Tensor:
        return compute_word_loss(logits["logits"], batch[1], batch[0].shape[-1])

    def compute_teacher_targets(self, batch: Batch) -> tuple[Logits, Tensor]:
        """Return the teacher's logits, with weight 0 for a word with a character that it lacks."""
        assert self.teacher is not None
        labels = batch[1]
        classes = get_constant(self._teacher_classes, labels.device)
        logits = functional.pad(self.compute_logits(self.teacher, batch)["logits"], (0, 1), value=-1e4)
        return {"logits": logits[..., classes]}, (classes[labels] >= 0).all(1).float()

    def compute_distillation_loss(self, logits: Logits, targets: Logits, weights: Tensor) -> Tensor:
        student, teacher = (
            (outputs["logits"] / _DISTILLATION_TEMPERATURE).log_softmax(-1) for outputs in (logits, targets)
        )
        divergence = (teacher.exp() * (teacher - student)).sum(-1).mean(1)
        return 2 * _DISTILLATION_TEMPERATURE**2 * (divergence * weights).mean()

    def compute_score(self, network: Network) -> float:
        if len(self._held_out) < _MIN_HELD_OUT_WORDS:
            generator = SyntheticDataGenerator.for_testing(alphabet=self.spec.alphabet)
            self._held_out += generator.generate_test_words(RandomGenerator(0), 200)
        recognizer = Recognizer(wrap_network(network), self.spec)
        return compute_word_accuracy(
            lambda crop: recognizer.read_crop(crop).text, self._held_out, alphabet=self.spec.alphabet
        )
