"""The calibration and training data of a build, and its disjoint validation and test data."""

import importlib.util
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from e2vts.models.data.alphabets import convert_to_alphabet
from e2vts.models.data.dataset import Dataset, read_dataset
from e2vts.models.data.examples import IGNORED, Scene, WordImage
from e2vts.models.data.word_crops import iter_word_crops
from e2vts.models.registry import get_capabilities
from e2vts.models.synthetic.fonts import CAP_HEIGHT, load_held_out_fonts
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.synthetic.rng import RandomGenerator
from e2vts.models.synthetic.text_layout import render_line
from e2vts.models.training.sampling.scene_crops import SceneCropSampler
from e2vts.models.training.sampling.word_crops import WordCropSampler
from e2vts.runtime.detection.detector import MultiScaleDetector
from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.imaging.codec import read_image
from e2vts.runtime.imaging.transforms import downscale_image
from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.options import Options
from e2vts.runtime.recognition.preprocessing import preprocess_crop
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import UNKNOWN_CHARACTER, DetectorSpec, RecognizerSpec
from e2vts.runtime.text.normalization import normalize_text
from e2vts.runtime.video.sources.file import FileSource

from ..progress import track_progress
from .cache import compute_file_key, compute_key
from .model import ModelSpec, Task

MIN_LABEL_CONFIDENCE = 0.7
"""The confidence above which a source model's prediction serves as a label. Empirical."""

_HELD_OUT_PERIOD = (
    4  # One example or clip in this many is held out, half for validation and half for the test.
)
_MAX_UNLABELED_IMAGES = 240  # Bounds the time that the source models spend labeling.
_MIN_FRAME_INTERVAL = 0.5  # Seconds between the frames that are sampled from a video.
_MAX_UNLABELED_SIDE = 1280  # Pixels. Bounds the memory that the sampled images take.
_MIN_HELD_OUT_FRACTION = 0.15  # Of the requested word count. With fewer, generated examples are added.
_CROP_SIDE = 256  # Pixels, as in training.
_CROP_TEXT_HEIGHTS = (8, 80)  # Pixels: the range that the detectors are trained on.
_PROBE_WORD_COUNT = 40  # Enough to tell a broken model from a working one, for about a second.
_PROBE_MARGIN = CAP_HEIGHT // 6  # Pixels around a clean word.
_CONFIRMATION_SIZE_RATIO = 3  # To the validation set; together they have half of its standard error.

type Role = Literal["validation", "confirmation", "test"]


@dataclass(frozen=True)
class DatasetConfig:
    paths: tuple[Path, ...]
    """The user's images, videos and labels."""
    word_count: int
    """In each evaluation set of a recognizer. A detector's scenes hold half as many words."""
    seed: int


@dataclass(frozen=True)
class EvaluationSet:
    task: Task
    role: Role
    examples: list[Scene] | list[WordImage]
    description: str
    is_agreement: bool = False
    """Whether any of the labels are predictions of the source model."""
    user_label_count: int = 0
    """This many of the first examples have labels from the user."""

    @property
    def metric(self) -> str:
        """The name of the score on these examples."""
        if self.is_agreement:
            return f"{'box' if self.task == 'detector' else 'word'} agreement with the source model"
        return "detection F" if self.task == "detector" else "word accuracy"


class _Split(NamedTuple):
    training: Dataset
    held_out: dict[Role, Dataset]
    is_model_labeled: bool


def find_sample_photos() -> list[Path]:
    """Return the photographs that are installed with scikit-learn and matplotlib."""
    photos = []
    for package, directory in (("sklearn", "datasets/images"), ("matplotlib", "mpl-data/sample_data")):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:
            photos += sorted((Path(spec.origin).parent / directory).glob("*.jpg"))
    return photos


class BuildDatasets:
    """Draws examples from the user's data, and generates those that it lacks."""

    def __init__(
        self,
        config: DatasetConfig,
        get_detector: Callable[[], MultiScaleDetector],
        get_recognizer: Callable[[], Recognizer],
    ) -> None:
        """`get_detector` and `get_recognizer` return the source models, which label unlabeled data."""
        self._config = config
        self._get_detector = get_detector
        self._get_recognizer = get_recognizer
        dataset = read_dataset(config.paths)
        self._labeled_videos = [clip.video for clip in dataset.clips]
        self._user_data = dataset.convert_clips_to_scenes()
        self._word_samplers: dict[str, WordCropSampler] = {}

    def compute_data_key(self) -> str:
        """Hash the user's data as it was read, since a label file's images can be outside `config.paths`."""
        data = self._user_data
        images = [
            example.source for example in (*data.scenes, *data.words) if isinstance(example.source, Path)
        ]
        return compute_key(
            compute_file_key([*images, *data.photos, *data.videos, *self._labeled_videos]),
            [(scene.group, scene.texts, scene.quads.tolist()) for scene in data.scenes],
            [(word.group, word.text) for word in data.words],
        )

    def create_rng(self, purpose: str) -> RandomGenerator:
        """Return a generator whose sequence depends only on the build's seed and `purpose`."""
        return RandomGenerator(f"{self._config.seed}/{purpose}")

    @cached_property
    def generator(self) -> SyntheticDataGenerator:
        """Generates examples in fonts and words that training excludes."""
        return SyntheticDataGenerator.for_testing(find_sample_photos())

    @property
    def training_set(self) -> Dataset:
        """The part of the user's data that passes may fit on."""
        return self._split.training

    def build_calibration_inputs(
        self, spec: ModelSpec, count: int, purpose: str = "calibration"
    ) -> list[np.ndarray]:
        """Return `count` network inputs with a batch size of 1, from the training distribution."""
        rng = self.create_rng(purpose)
        if isinstance(spec, DetectorSpec):
            return [scene.load_image()[None] for scene in self.sample_scene_crops(count, rng)]
        if spec.alphabet not in self._word_samplers:
            generator = _create_word_generator(spec)
            self._word_samplers[spec.alphabet] = WordCropSampler(spec.alphabet, self.training_set, generator)
        sampler = self._word_samplers[spec.alphabet]
        return [preprocess_crop(sampler.sample_crop(rng)[0], spec)[None] for _ in range(count)]

    def sample_scene_crops(self, count: int, rng: RandomGenerator) -> list[Scene]:
        """Return `count` labeled, augmented crops of 256x256 pixels."""
        return [self._scene_sampler.sample_crop(rng, _CROP_SIDE, _CROP_SIDE) for _ in range(count)]

    def build_evaluation_set(self, spec: ModelSpec, role: Role) -> EvaluationSet:
        """Return the user's held-out examples for `role`, and generated ones if those are too few."""
        if isinstance(spec, RecognizerSpec):
            return self._build_word_set(spec, role)
        target_count = self._config.word_count // 2
        is_model_labeled = self._split.is_model_labeled
        scenes = self._split.held_out[role].scenes
        if is_model_labeled:
            scenes = [scene for scene in scenes if scene.is_scored.any()]
        cumulative_counts = np.cumsum([scene.is_scored.sum() for scene in scenes])
        scenes = scenes[: int(np.searchsorted(cumulative_counts, target_count)) + 1]
        word_count = sum(int(scene.is_scored.sum()) for scene in scenes)
        generated = self._generate_scenes(spec, role, _count_missing(word_count, target_count))
        return _combine_examples("detector", role, scenes, generated, is_model_labeled)

    def generate_confirmation_set(self, spec: ModelSpec) -> EvaluationSet:
        """Return further examples like those of a generated validation set, but more of them."""
        word_count = _CONFIRMATION_SIZE_RATIO * self._config.word_count
        if isinstance(spec, RecognizerSpec):
            words = self._generate_words(spec, "confirmation", word_count)
            return _combine_examples("recognizer", "confirmation", [], words, False)
        scenes = self._generate_scenes(spec, "confirmation", word_count // 2)
        return _combine_examples("detector", "confirmation", [], scenes, False)

    def generate_probe_scenes(self, spec: DetectorSpec, word_count: int = _PROBE_WORD_COUNT) -> list[Scene]:
        """Return generated scenes with `word_count` words, for checking that a detector works at all."""
        return self._generate_scenes(spec, "probe", word_count)

    def generate_probe_words(self, spec: RecognizerSpec) -> list[WordImage]:
        """Return clean black words on white in the alphabet, or none if the fonts lack its characters."""
        layouts = _create_word_generator(spec).layouts
        font = next(font for font in load_held_out_fonts() if font.can_render("aЯ"))
        rng = self.create_rng("probe")
        words = []
        for _ in range(_PROBE_WORD_COUNT):
            text = layouts.sample_renderable_text(font, rng)
            if _is_scorable(text, spec):
                pixels = 255 - np.pad(render_line(font, [text]).mask, _PROBE_MARGIN)
                words.append(WordImage(np.dstack([pixels] * 3), text))
        return words

    def _generate_scenes(self, spec: DetectorSpec, purpose: str, word_count: int) -> list[Scene]:
        rotate = get_capabilities(spec).supports_rotation
        return self.generator.generate_test_scenes(self.create_rng(purpose), word_count, rotate=rotate)

    def _build_word_set(self, spec: RecognizerSpec, role: Role) -> EvaluationSet:
        held_out = self._split.held_out[role]
        is_model_labeled = self._split.is_model_labeled
        target_count = self._config.word_count
        if is_model_labeled and held_out.words:
            held_out = replace(held_out, scenes=[])
            is_model_labeled = False
        # Scores ignore case and punctuation, so the alphabet need not have those of a real word.
        characters = set(normalize_text(spec.alphabet))
        words = [
            crop.to_word_image()
            for crop in iter_word_crops(held_out)
            if (key := normalize_text(crop.text)) and characters.issuperset(key)
        ]
        words = words[:: len(words) // target_count + 1]
        generated = self._generate_words(spec, role, _count_missing(len(words), target_count))
        if not words and not generated:
            raise E2vtsError(
                f"no font can render the recognizer's alphabet ({spec.alphabet[:20]!r}), and --data holds "
                f"no {role} word in it; give labelled words with --data"
            )
        return _combine_examples("recognizer", role, words, generated, is_model_labeled)

    def _generate_words(self, spec: RecognizerSpec, purpose: str, count: int) -> list[WordImage]:
        """Return `count` words in the alphabet, or fewer if the generator seldom produces one."""
        generator = _create_word_generator(spec)
        rng = self.create_rng(purpose)
        words: list[WordImage] = []
        while len(words) < count:
            batch = generator.generate_test_words(rng, count - len(words))
            scorable_words = [word for word in batch if _is_scorable(word.text, spec)]
            if not scorable_words:
                break
            words += scorable_words
        return words

    @cached_property
    def _scene_sampler(self) -> SceneCropSampler:
        return SceneCropSampler(self.training_set.scenes, self.generator, _CROP_TEXT_HEIGHTS, rotate=True)

    @cached_property
    def _split(self) -> _Split:
        training, held_out = self._user_data.split(_HELD_OUT_PERIOD)
        validation, test = held_out.split(2 * _HELD_OUT_PERIOD)
        if self._user_data.scenes or not (self._user_data.photos or self._user_data.videos):
            return _Split(training, {"validation": validation, "test": test}, is_model_labeled=False)
        photos = self._user_data.photos
        photo_parts = split_sequence(photos[:: len(photos) // _MAX_UNLABELED_IMAGES + 1])
        video_parts = split_sequence(self._user_data.videos)
        training, validation, test = (
            replace(dataset, scenes=self._predict_scenes(part_photos, part_videos))
            for dataset, part_photos, part_videos in zip(
                (training, validation, test), photo_parts, video_parts, strict=True
            )
        )
        return _Split(training, {"validation": validation, "test": test}, is_model_labeled=True)

    def _predict_scenes(self, photos: list[Path], videos: list[Path]) -> list[Scene]:
        """Return `photos` and frames of `videos` with the source models' predictions as labels."""
        scenes: list[Scene] = []
        for path in track_progress([*photos, *videos], "labelling --data"):
            scenes += map(
                self._predict_scene, self._iter_frames(path) if path in videos else [read_image(path)]
            )
        return scenes

    def _iter_frames(self, video: Path) -> Iterator[np.ndarray]:
        source = FileSource(str(video), Options(), threading.Event())
        for frame in source.read_frames():
            interval = (source.duration or 0) * len(self._user_data.videos) / _MAX_UNLABELED_IMAGES
            source.control.min_interval = max(_MIN_FRAME_INTERVAL, interval)
            yield frame.to_bgr()

    def _predict_scene(self, image: np.ndarray) -> Scene:
        image = downscale_image(image, _MAX_UNLABELED_SIDE / max(image.shape))
        quads = self._get_detector().detect(image)
        recognizer = self._get_recognizer()
        readings = map(recognizer.read_crop, recognizer.extract_crops(ArrayImage(image), quads))
        texts = [
            reading.text if reading.confidence > MIN_LABEL_CONFIDENCE else IGNORED for reading in readings
        ]
        return Scene(image, quads, texts)


def _count_missing(word_count: int, target_count: int) -> int:
    """Return the number of words to generate, given `word_count` held-out ones."""
    return 0 if word_count >= _MIN_HELD_OUT_FRACTION * target_count else target_count - word_count


def split_sequence(files: list[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """Divide `files` into consecutive training, validation and test parts, since neighbors are correlated.

    The last quarter is held out, and at least two files if that leaves one for training.
    """
    held_out_count = max(len(files) // _HELD_OUT_PERIOD, min(2, len(files) - 1))
    validation_start = len(files) - held_out_count
    test_start = validation_start + held_out_count // 2
    return files[:validation_start], files[validation_start:test_start], files[test_start:]


def _create_word_generator(spec: RecognizerSpec) -> SyntheticDataGenerator:
    return SyntheticDataGenerator.for_testing(find_sample_photos(), spec.alphabet)


def _is_scorable(text: str, spec: RecognizerSpec) -> bool:
    """Return whether the alphabet can spell `text`, and an empty reading would not match it."""
    spelling = convert_to_alphabet(text, spec.alphabet) or ""
    return bool(normalize_text(spelling)) and UNKNOWN_CHARACTER not in spelling


def _combine_examples[Example: (Scene, WordImage)](
    task: Task, role: Role, held_out: list[Example], generated: list[Example], is_model_labeled: bool
) -> EvaluationSet:
    noun = "scenes" if task == "detector" else "words"
    parts = []
    if held_out:
        qualifier = "held-out model-labelled" if is_model_labeled else "held-out"
        parts.append(f"{len(held_out)} {qualifier} {noun} from --data")
    if generated:
        parts.append(f"{len(generated)} generated {noun}")
    return EvaluationSet(
        task,
        role,
        held_out + generated,
        " and ".join(parts),
        is_agreement=bool(held_out) and is_model_labeled,
        user_label_count=0 if is_model_labeled else len(held_out),
    )
