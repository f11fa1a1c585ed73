"""The training workflow behind `e2vts train`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.io.files import compute_sha256
from e2vts.runtime.specs import RecognizerSpec

from ..checkpoint import Checkpoint, save_checkpoint
from ..data.alphabets import LATIN_ALPHABET, read_alphabet, require_single_characters
from ..data.dataset import Dataset, read_dataset
from ..data.examples import Scene, WordImage
from ..importers import import_checkpoint, is_native_checkpoint
from ..pruning.nested_slices import (
    create_trainable_slice,
    drop_stale_slices,
    order_filters,
    zero_prunable_weights,
)
from ..registry import (
    ARCHITECTURES,
    DEFAULT_LEARNING_RATE,
    DEFAULT_WIDTH_MULTIPLIER,
    FINE_TUNING_LEARNING_RATE,
    TRAINABLE_ARCHITECTURES,
    NetworkOptions,
    resolve_model_path,
)
from ..synthetic.generator import SyntheticDataGenerator
from .alphabet_extension import extend_alphabet
from .config import TrainingConfig
from .distributed import init_distributed
from .self_training import create_unlabeled_examples
from .tasks.base import TrainingTask
from .teachers import check_teacher, create_teacher
from .trainer import Trainer

logger = logging.getLogger("e2vts")

_DEFAULT_SPARSITY = 0.7
"""The slice that a new network trains: the one that a default build selects."""


def create_untrained_checkpoint(architecture: str, options: NetworkOptions | None = None) -> Checkpoint:
    """Create a dense checkpoint of `architecture` whose prunable weights are zero."""
    entry = ARCHITECTURES.get(architecture)
    if entry is None or entry.default_spec is None:
        raise E2vtsError(f"architecture must be one of {TRAINABLE_ARCHITECTURES}, not {architecture!r}")
    options = options or NetworkOptions()
    spec = entry.default_spec
    if isinstance(spec, RecognizerSpec):
        spec = replace(spec, alphabet=options.alphabet)
    return Checkpoint(zero_prunable_weights(entry.network_class.create_dense(options)), spec)


def create_task(
    checkpoint: Checkpoint,
    dataset: Dataset,
    font_directories: Sequence[Path] = (),
    teacher: Checkpoint | None = None,
    extra_examples: Sequence[Scene] | Sequence[WordImage] = (),
) -> TrainingTask:
    """Create the task that trains `checkpoint` on `dataset`, on `extra_examples` and on synthetic data."""
    alphabet = getattr(checkpoint.spec, "alphabet", LATIN_ALPHABET)
    generator = SyntheticDataGenerator.for_training(font_directories, dataset.photos, alphabet)
    task_class = ARCHITECTURES[checkpoint.architecture].task_class
    return task_class(checkpoint.spec, dataset, generator, teacher, extra_examples)


def train_model(
    output: Path,
    *,
    architecture: str | None = None,
    start: str | None = None,
    data: Sequence[Path] = (),
    teacher: str | None = None,
    unlabeled: Sequence[Path] = (),
    minutes: float = 30.0,
    sparsities: Sequence[float] = (),
    together: bool | None = None,
    learning_rate: float | None = None,
    batches_per_step: int = 1,
    fonts: Sequence[Path] = (),
    alphabet: str | None = None,
    width_multiplier: float = DEFAULT_WIDTH_MULTIPLIER,
    attention: bool = True,
    threads: int | None = None,
    eight_bit: bool = False,
    seed: int = 0,
) -> Checkpoint:
    """Train a new `architecture`, or fine-tune the model or file `start`, and write it to `output`.

    The parameters are the options of `e2vts train`; `alphabet` is a string of characters or a file name.
    The run resumes if `output` has a resume state beside it. The checkpoint is returned in every process
    under `torchrun`, and written by rank 0.
    """
    if unlabeled and not (teacher or start):
        raise E2vtsError("--unlabelled needs a model to label the photos: give --teacher or --from")
    alphabet = alphabet and require_single_characters(read_alphabet(alphabet))
    origin: dict[str, object] = {"--from": None, "--alphabet": alphabet}
    if start:
        initial = _load_start(start, architecture, alphabet)
        origin["--from"] = f"sha256:{compute_sha256(resolve_model_path(start))[:12]}"
        sparsities = sparsities or tuple(initial.slices) or (0.0,)
    elif architecture:
        options = NetworkOptions(alphabet or LATIN_ALPHABET, width_multiplier, attention)
        initial = create_untrained_checkpoint(architecture, options)
        origin |= {"--width": width_multiplier, "--attention": attention}
        sparsities = sparsities or (_DEFAULT_SPARSITY,)
    else:
        raise E2vtsError("either architecture or start is required")
    teacher_model = create_teacher(import_checkpoint(resolve_model_path(teacher))) if teacher else None
    if teacher_model:
        check_teacher(teacher_model, initial)
    labeler = (teacher_model or create_teacher(initial)) if unlabeled else None
    if not isinstance(initial.spec, RecognizerSpec):
        teacher_model = teacher_model or labeler  # A detector's unlabeled crops have no other target.
    elif alphabet and alphabet != initial.spec.alphabet:
        initial = extend_alphabet(initial, alphabet)
    learning_rate = learning_rate or (FINE_TUNING_LEARNING_RATE if start else DEFAULT_LEARNING_RATE)
    sparsities = tuple(sorted(set(sparsities), reverse=True))
    if stale := drop_stale_slices(initial, sparsities):
        logger.info("dropping the slices at %s, which would need retraining too", ", ".join(map(str, stale)))

    with init_distributed(threads) as context:
        if together is None:
            together = context.device.type == "cuda"
        config = TrainingConfig(
            output, sparsities, minutes, learning_rate, seed, together, batches_per_step, origin
        )
        trainer = Trainer(initial, config, context)
        dataset = read_dataset(data).convert_clips_to_scenes()
        extra_examples = create_unlabeled_examples(unlabeled, labeler, initial) if labeler else []
        del labeler
        task = create_task(trainer.checkpoint, dataset, fonts, teacher_model, extra_examples)
        if context.rank:
            return trainer.train(task)
        logger.info(
            "training on %s with %d labelled scenes, %d words and %d unlabelled backgrounds",
            context.device,
            len(dataset.scenes),
            len(dataset.words),
            len(dataset.photos),
        )
        initial_score = task.compute_score(create_trainable_slice(initial, sparsities[0])) if start else None
        if initial_score is not None:
            logger.info("held-out %s before training: %.3f", task.metric, initial_score)
        checkpoint = trainer.train(task)
        order_filters(checkpoint)
        save_checkpoint(checkpoint, output, eight_bit=eight_bit)
        config.state_path.unlink()
        logger.info("wrote %s", output)
        if initial_score is not None:
            score = task.compute_score(create_trainable_slice(checkpoint, sparsities[0]))
            _report_score_change(task.metric, sparsities[0], initial_score, score)
    return checkpoint


def _load_start(name: str, architecture: str | None, alphabet: str | None) -> Checkpoint:
    """Load the model to fine-tune. `alphabet` names the classes of one that stores no alphabet."""
    path = resolve_model_path(name)
    checkpoint = import_checkpoint(path, None if is_native_checkpoint(path) else alphabet)
    if architecture not in (None, checkpoint.architecture):
        raise E2vtsError(f"{name} is a {checkpoint.architecture} model, not {architecture}")
    if not ARCHITECTURES[checkpoint.architecture].is_trainable:
        raise E2vtsError(f"{name}: architecture {checkpoint.architecture!r} can be built, but not trained")
    return checkpoint


def _report_score_change(metric: str, sparsity: float, before: float, after: float) -> None:
    message = f"held-out {metric} at sparsity {sparsity}: {before:.3f} before training, {after:.3f} after"
    if after < before:
        logger.warning("%s; keep the --from model, or use more --minutes or a lower --rate", message)
    else:
        logger.info("%s", message)
