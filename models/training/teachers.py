"""Trained models that supervise another: as a distillation target, or by labeling photos."""

import copy
from dataclasses import replace

import torch

from e2vts.runtime.errors import E2vtsError
from e2vts.runtime.specs import RecognizerSpec

from ..checkpoint import Checkpoint
from ..pruning.nested_slices import extract_slice

_INPUT_FIELDS = ("height", "width", "colour", "normalisation")
"""The fields of `RecognizerSpec` that determine what a batch looks like."""


def create_teacher(checkpoint: Checkpoint) -> Checkpoint:
    """Return an independent copy of the widest trained slice of `checkpoint`."""
    if checkpoint.slices:
        network = extract_slice(checkpoint, min(checkpoint.slices))
    else:
        network = copy.deepcopy(checkpoint.network)
    return replace(checkpoint, network=network.eval().requires_grad_(False), slices={})


def check_teacher(teacher: Checkpoint, student: Checkpoint) -> None:
    """Raise `E2vtsError` unless `teacher` has the inputs and the form of outputs of `student`."""
    if teacher.network.outputs != student.network.outputs:
        raise E2vtsError(
            f"--teacher is a {teacher.architecture} {teacher.network.task} with the outputs "
            f"{teacher.network.outputs}, but {student.architecture} has {student.network.outputs}"
        )
    if not isinstance(student.spec, RecognizerSpec):
        return
    for name in _INPUT_FIELDS:
        teacher_value, student_value = (getattr(model.spec, name) for model in (teacher, student))
        if teacher_value != student_value:
            raise E2vtsError(f"--teacher takes {name}={teacher_value!r}, but the student {student_value!r}")
    spec = student.spec
    crop = torch.zeros(1, 1 if spec.colour == "grey" else 3, spec.height, spec.width or 2 * spec.height)
    with torch.no_grad():
        teacher_steps, student_steps = (model.network(crop)[0].shape[1] for model in (teacher, student))
    if teacher_steps != student_steps:
        raise E2vtsError(
            f"--teacher gives {teacher_steps} time steps for a width of {crop.shape[3]}, "
            f"but the student {student_steps}"
        )
