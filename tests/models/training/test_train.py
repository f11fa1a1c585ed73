"""The training workflow, on tiny networks and for a step or two."""

import logging
import shutil
from pathlib import Path

import cv2
import pytest
import torch
from support.images import FONT, render_text_image
from support.training import compute_outputs, create_tiny_recognizer

from e2vts.models.checkpoint import load_checkpoint, save_checkpoint
from e2vts.models.pruning.nested_slices import create_trainable_slice, extract_slice, store_slice
from e2vts.models.training import distributed
from e2vts.models.training.tasks.detection import DetectionTask
from e2vts.models.training.tasks.recognition import RecognitionTask
from e2vts.models.training.train import train_model
from e2vts.models.training.trainer import Trainer
from e2vts.runtime import E2vtsError

RELEASED = Path(__file__).parents[2] / "released/v1"


@pytest.fixture
def run_training(tmp_path, monkeypatch, caplog):
    """Return `train_model` with one step a stage, and with scores that fall by 0.1 at each validation."""
    scores = iter(torch.arange(0.9, 0, -0.1).tolist())
    for task_class in (RecognitionTask, DetectionTask):
        monkeypatch.setattr(task_class, "compute_score", lambda *_: next(scores))
    monkeypatch.setattr(distributed, "_configure_allocator", lambda: None)
    monkeypatch.setattr(logging.getLogger("e2vts"), "propagate", True)
    caplog.set_level(logging.INFO, "e2vts")
    (tmp_path / "font.ttf").symlink_to(FONT)
    output = tmp_path / "interrupted.safetensors"
    return lambda **options: train_model(output, **{"minutes": 1e-9, "fonts": [tmp_path], **options})


def interrupt_after_stage(monkeypatch, stage_index):
    save_state = Trainer._save_state

    def save_and_interrupt(trainer, loop, index):
        save_state(trainer, loop, index)
        if index == stage_index:
            monkeypatch.setattr(Trainer, "_save_state", save_state)
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "_save_state", save_and_interrupt)
    return pytest.raises(KeyboardInterrupt)


def test_a_released_resume_state_continues(run_training, tmp_path):
    shutil.copytree(RELEASED / "resume", tmp_path, dirs_exist_ok=True)
    before = load_checkpoint(tmp_path / "interrupted.safetensors").history
    after = run_training(start=str(RELEASED / "crnn.safetensors")).history
    assert len(after) == len(before) and after[-1]["examples"] > before[-1]["examples"] > 0
    assert not (tmp_path / "interrupted.safetensors.resume").exists()


def test_a_run_does_not_resume_with_another_start_or_alphabet(run_training, tmp_path, monkeypatch):
    for width in (8, 16):
        save_checkpoint(create_tiny_recognizer("0123456789", width), tmp_path / f"{width}.safetensors")
    with interrupt_after_stage(monkeypatch, 0):
        run_training(start=str(tmp_path / "8.safetensors"))
    with pytest.raises(E2vtsError, match="another run: it has --from='sha256"):
        run_training(start=str(tmp_path / "16.safetensors"))
    with pytest.raises(E2vtsError, match="it has --alphabet=None, but this command has '0123456789-'"):
        run_training(start=str(tmp_path / "8.safetensors"), alphabet="0123456789-")


def test_resuming_a_wider_stage_preserves_the_narrower_slice(run_training, tmp_path, monkeypatch):
    checkpoint = create_tiny_recognizer("0123456789", width=16)
    checkpoint.slices[0.5] = {}
    narrow = extract_slice(checkpoint, 0.5)
    for _, layer in narrow.iter_convs():  # Unequal filter norms, which saving equalizes.
        layer.conv.weight.data *= torch.linspace(0.5, 5, 8)[:, None, None, None]
    store_slice(checkpoint, 0.5, narrow)
    store_slice(checkpoint, 0.0, create_trainable_slice(checkpoint, 0.0))
    save_checkpoint(checkpoint, start := tmp_path / "start.safetensors")
    with interrupt_after_stage(monkeypatch, 1):
        run_training(start=str(start), together=False)
    batch = (torch.randn(2, 3, 32, 40),)
    expected = compute_outputs(
        extract_slice(load_checkpoint(tmp_path / "interrupted.safetensors"), 0.5), batch
    )
    resumed = run_training(start=str(start), together=False)
    torch.testing.assert_close(compute_outputs(extract_slice(resumed, 0.5), batch), expected)


def test_fine_tuning_extends_the_alphabet_and_warns_of_a_lower_score(run_training, tmp_path, caplog):
    save_checkpoint(create_tiny_recognizer("0123456789"), start := tmp_path / "start.safetensors")
    checkpoint = run_training(
        start=str(start), teacher=str(start), alphabet="0123456789-", batches_per_step=2
    )
    assert checkpoint.spec.alphabet == "0123456789-" and checkpoint.network.options["classes"] == 12
    assert caplog.records[-1].levelname == "WARNING" and "0.900 before training, 0.700 after" in caplog.text


def test_a_detector_trains_on_unlabeled_photos_with_itself_as_teacher(
    run_training, tmp_path, monkeypatch, caplog
):
    cv2.imwrite(str(tmp_path / "photo.png"), render_text_image())
    with pytest.raises(E2vtsError, match="give --teacher or --from"):
        run_training(architecture="east-lite", unlabeled=[tmp_path])
    teacher_weights = []
    compute_targets = DetectionTask.compute_teacher_targets

    def record_weights(task, batch):
        teacher_weights.extend(batch[2][:, 1].tolist())
        return compute_targets(task, batch)

    monkeypatch.setattr(DetectionTask, "compute_teacher_targets", record_weights)
    monkeypatch.setattr("e2vts.models.training.tasks.detection._MAX_UNLABELED_FRACTION", 100)
    run_training(start=str(RELEASED / "east.safetensors"), unlabeled=[tmp_path])
    assert set(teacher_weights) == {1} and "1 unlabelled photos will be model-labelled" in caplog.text
