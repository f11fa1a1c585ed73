from dataclasses import replace

import pytest
from support.training import create_tiny_recognizer

from e2vts.models.registry import NetworkOptions
from e2vts.models.training.teachers import check_teacher
from e2vts.models.training.train import create_untrained_checkpoint
from e2vts.runtime import E2vtsError


def test_incompatible_teachers_are_refused_with_the_difference():
    student = create_tiny_recognizer("abc")
    check_teacher(create_tiny_recognizer("xy", width=16), student)
    for teacher, cause in (
        (create_untrained_checkpoint("ce-text", NetworkOptions(width_multiplier=0.05)), "ce-text detector"),
        (replace(student, spec=replace(student.spec, colour="grey")), "colour='grey', but the student 'bgr'"),
        (create_tiny_recognizer("abc", overlapping_pools=True), "17 time steps .* the student 15"),
    ):
        with pytest.raises(E2vtsError, match=cause):
            check_teacher(teacher, student)
