"""The generated and real inputs that fine-tuning trains on."""

from collections.abc import Iterator

import numpy as np
import torch

from e2vts.models.data.alphabets import convert_to_alphabet
from e2vts.models.data.dataset import Dataset
from e2vts.models.registry import ARCHITECTURES
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.training.sampling.word_crops import WordCropSampler
from e2vts.models.training.tasks.base import Batch
from e2vts.models.training.tasks.detection import DetectionTask
from e2vts.models.training.tasks.recognition import RecognitionTask
from e2vts.runtime.specs import PRINTABLE_ASCII, RecognizerSpec

from ..pipeline.datasets import BuildDatasets, find_sample_photos
from ..pipeline.model import GraphModel

# These values are empirical, for a few thousand steps on a CPU.
_DETECTOR_BATCH_PIXELS = 6 * 256 * 256
_RECOGNIZER_BATCH_DIVISOR = 4  # Of the training task's batch size.
_SEVERITY = 0.4  # Of the camera degradation of generated words, where 1 is that of training from scratch.
_MAX_REAL_FRACTION = 0.75  # Of a recognizer's batch, given `AMPLE_REAL_WORD_COUNT` words.
AMPLE_REAL_WORD_COUNT = 10_000
_NO_TEXT_PROBABILITY = 0.01


class _LegibleWordSampler(WordCropSampler):
    """Samples easier words than training from scratch does, since recovery has only a few thousand steps."""

    def sample_crop(self, rng: RandomGenerator) -> tuple[np.ndarray, str | None]:
        if rng.bernoulli(self.real.compute_batch_fraction(_MAX_REAL_FRACTION, AMPLE_REAL_WORD_COUNT)):
            crop, text = self._sample_real_crop(rng)
            return crop, convert_to_alphabet(text, self.alphabet)
        if rng.bernoulli(_NO_TEXT_PROBABILITY):
            return self.generator.words.render_non_text(rng), ""
        word = self.generator.words.render_word(rng, severity=_SEVERITY)
        return word.load_image(), convert_to_alphabet(word.text, self.alphabet)


def iter_input_batches(model: GraphModel, datasets: BuildDatasets) -> Iterator[Batch]:
    """Yield a batch of values of `image` and their labels, without end. A detector's labels are empty."""
    spec = model.spec
    rng = datasets.create_rng("fine-tuning")
    training_set = datasets.training_set
    photos = training_set.photos if training_set.scenes else []
    alphabet = spec.alphabet if isinstance(spec, RecognizerSpec) else PRINTABLE_ASCII
    generator = SyntheticDataGenerator.for_training((), photos or find_sample_photos(), alphabet)
    if isinstance(spec, RecognizerSpec):
        word_task = RecognitionTask(spec, Dataset(), generator)
        word_task.sampler = _LegibleWordSampler(alphabet, training_set, generator)
        for crops, labels in word_task.iter_batches(rng):
            parts = (part.chunk(_RECOGNIZER_BATCH_DIVISOR) for part in (crops.float(), labels))
            yield from zip(*parts, strict=True)
        return
    # The architecture's own training task has the text sizes that the teacher was trained on.
    architecture = ARCHITECTURES.get(model.architecture)
    task = (architecture.task_class if architecture else DetectionTask)(spec, training_set, generator)
    assert isinstance(task, DetectionTask)
    while True:
        scenes = task.sample_crops(rng, _DETECTOR_BATCH_PIXELS)
        yield torch.from_numpy(np.stack([scene.load_image() for scene in scenes])), torch.empty(0)
