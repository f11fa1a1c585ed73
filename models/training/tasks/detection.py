"""The batches and the metric that all detectors share."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from e2vts.runtime.detection.detector import MultiScaleDetector
from e2vts.runtime.specs import DetectorSpec

from ...checkpoint import Checkpoint
from ...data.dataset import Dataset
from ...data.examples import Scene
from ...evaluation.metrics import compute_detection_f_score
from ...inference import wrap_network
from ...networks import Network
from ...networks.ce_text import CeText
from ...networks.east import East
from ...synthetic.generator import SyntheticDataGenerator
from ...synthetic.rng import RandomGenerator
from ..sampling.scene_crops import SceneCropSampler
from ..sampling.weighted_sampler import WeightedSampler
from .base import HELD_OUT_ONE_IN, Batch, Logits, TrainingTask

_MIN_HELD_OUT_SCENES = 10
"""With fewer real scenes, synthetic ones are added to the validation set."""
_MAX_UNLABELED_FRACTION = 0.14
"""Of the crops, given at least 1,000 unlabeled photos; empirical."""
# The weights of a crop's labels and of the teacher's outputs. Generated labels are exact, and cover kinds of
# text that the teacher may never have seen; real ones leave regions out.
_GENERATED_WEIGHTS = (1.0, 0.0)
_LABELED_WEIGHTS = (1.0, 0.4)
_UNLABELED_WEIGHTS = (0.0, 1.0)
_UNDISTILLED_OUTPUTS = ("small", "probe")


class DetectionTask(TrainingTask):
    """A batch is uint8 pixels (N, H, W, 3), the targets, and the weights of labels and teacher (N, 2).

    `extra_examples` are scenes without labels, which only `teacher` supervises.
    """

    metric = "detection F"
    batch_pixels: ClassVar[int] = 14 * 256 * 256
    shapes: ClassVar[tuple[tuple[int, int], ...]] = (
        (256, 256),
        (256, 256),
        (320, 192),
        (448, 256),
        (320, 320),
        (128, 128),  # The runtime's smallest tile.
    )
    text_heights: ClassVar[tuple[float, float]] = (7, 85)
    rotate: ClassVar[bool] = True

    def __init__(
        self,
        spec: DetectorSpec,
        dataset: Dataset,
        generator: SyntheticDataGenerator,
        teacher: Checkpoint | None = None,
        extra_examples: Sequence[Scene] = (),
    ) -> None:
        training_set, held_out = dataset.split(HELD_OUT_ONE_IN)
        self.spec = spec
        self._held_out = held_out.scenes[:80]
        self.teacher = teacher.network if teacher else None
        self.sampler = SceneCropSampler(training_set.scenes, generator, self.text_heights, self.rotate)
        self._unlabeled = WeightedSampler(extra_examples, [scene.directory for scene in extra_examples])

    def build_targets(self, scene: Scene) -> np.ndarray:
        raise NotImplementedError

    def sample_crops(self, rng: RandomGenerator, pixels: int) -> list[Scene]:
        """Sample crops of one random shape, with at most `pixels` pixels in total."""
        width, height = rng.choice(self.shapes)
        return [self.sampler.sample_crop(rng, width, height) for _ in range(pixels // (width * height))]

    def iter_batches(self, rng: RandomGenerator) -> Iterator[Batch]:
        while True:
            width, height = rng.choice(self.shapes)
            crop_count = self.batch_pixels // (width * height)
            scenes, weights = zip(
                *(self._sample_crop(rng, width, height) for _ in range(crop_count)), strict=True
            )
            images = np.stack([scene.load_image() for scene in scenes])
            targets = np.stack([self.build_targets(scene) for scene in scenes])
            yield torch.from_numpy(images), torch.from_numpy(targets).half(), torch.tensor(weights)

    def _sample_crop(
        self, rng: RandomGenerator, width: int, height: int
    ) -> tuple[Scene, tuple[float, float]]:
        if rng.bernoulli(self._unlabeled.compute_batch_fraction(_MAX_UNLABELED_FRACTION, 1000)):
            photo = self._unlabeled.sample(rng)
            return self.sampler.crop_photo(rng, photo, width, height), _UNLABELED_WEIGHTS
        if self.sampler.should_use_real(rng):
            photo = self.sampler.real.sample(rng)
            return self.sampler.crop_photo(rng, photo, width, height), _LABELED_WEIGHTS
        return self.sampler.generate_crop(rng, width, height), _GENERATED_WEIGHTS

    def augment_batch(self, batch: Batch) -> Batch:
        """Swap red and blue, change the exposure and add noise, each in some of the crops."""
        pixels, *labels = batch

        def sample_uniform() -> Tensor:
            return torch.rand(len(pixels), 1, 1, 1, device=pixels.device)

        pixels = torch.where(sample_uniform() < 0.3, pixels.flip(3), pixels)
        gamma = (0.7 * (sample_uniform() - 0.5)).exp()
        noise = torch.randn(*pixels.shape[:3], 1, device=pixels.device) * 3 * sample_uniform() ** 3
        return (255 * (pixels / 255) ** gamma + noise + 0.5).clamp(0, 255).byte(), *labels

    def compute_logits(self, network: Network, batch: Batch) -> Logits:
        assert isinstance(network, East | CeText)
        return {
            name: value.float()
            for name, value in network.compute_logits(network.normalize_pixels(batch[0])).items()
        }

    def compute_teacher_targets(self, batch: Batch) -> tuple[Logits, Tensor]:
        assert self.teacher is not None
        return self.compute_logits(self.teacher, batch), batch[2][:, 1]

    def compute_distillation_loss(self, logits: Logits, targets: Logits, weights: Tensor) -> Tensor:
        """Return the scores' divergence plus the geometry's absolute error where `targets` has text."""
        probability = targets["score"].sigmoid()
        weights = weights[:, None, None, None]
        student_entropy, target_entropy = (
            functional.binary_cross_entropy_with_logits(outputs["score"], probability, reduction="none")
            for outputs in (logits, targets)
        )
        total = ((student_entropy - target_entropy) * weights).sum()
        for name in [name for name in targets if name not in ("score", *_UNDISTILLED_OUTPUTS)]:
            error = (logits[name] - targets[name]).abs().unflatten(1, (probability.shape[1], -1)).mean(2)
            total = total + 0.5 * (error * probability.square() * weights).sum()
        return total / (probability.sum() + 0.005 * probability.numel())

    def compute_score(self, network: Network) -> float:
        if len(self._held_out) < _MIN_HELD_OUT_SCENES:
            self._held_out += SyntheticDataGenerator.for_testing().generate_test_scenes(
                RandomGenerator(0), 100, self.rotate
            )
        return compute_detection_f_score(
            MultiScaleDetector(wrap_network(network), self.spec).detect, self._held_out
        )
