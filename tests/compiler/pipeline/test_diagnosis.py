import numpy as np
import pytest

from e2vts.compiler.pipeline.diagnosis import diagnose_detector, diagnose_recognizer
from e2vts.models.data.examples import Scene, WordImage
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.recognition.recognizer import Recognizer
from e2vts.runtime.specs import RecognizerSpec

SPEC = RecognizerSpec("0123456789", width=32, normalisation="signed")
NUMBERS = (107, 128, 139, 146, 152, 163, 174, 185, 190, 203)


def diagnose_stub(get_classes, blank=0):
    """Diagnose a model that emits `get_classes` of the digits of an image's gray level."""

    def run_model(inputs):
        digits = [int(digit) for digit in str(round(float(inputs["image"].mean() + 1) * 127.5))]
        path = [step for label in get_classes(digits) for step in (label, blank, blank)] or [blank]
        return {"logits": 20 * np.eye(11, dtype=np.float32)[None, path]}

    words = [WordImage(np.full((32, 32, 3), number, np.uint8), str(number)) for number in NUMBERS]
    return diagnose_recognizer(Recognizer(run_model, SPEC), words)


def test_working_recognizer_has_no_defect():
    assert diagnose_stub(lambda digits: [digit + 1 for digit in digits]) is None


@pytest.mark.parametrize(
    ("get_classes", "blank", "expected_cause"),
    [
        (lambda digits: digits, 10, 'blank = "last"'),
        (lambda digits: [], 0, "nearly constant"),
        (lambda digits: [10 - digit for digit in digits], 0, "not in class order"),
        (lambda digits: [digit + 1 for digit in reversed(digits)], 0, "reverse order"),
        (lambda digits: [digits[-1] + 1], 0, "`mean`, `std`"),
    ],
)
def test_broken_recognizer_gets_its_likely_cause(get_classes, blank, expected_cause):
    defect = diagnose_stub(get_classes, blank)
    assert defect.startswith("reads 0 of 10 clean words") and "'107' as" in defect
    assert expected_cause in defect


@pytest.mark.parametrize(
    ("boxes", "expected_defect"),
    [
        ([(10, 10, 60, 30), (70, 10, 120, 30)], None),
        ([(0, 0, 130, 40)], None),
        ([], "finds 0 of 2 words"),
        ([(200, 200, 250, 220)], "finds 0 of 2 words"),
        ([(0, 0, 400, 400)], "gives boxes of which only 1% of the area is text"),
    ],
)
def test_detector_must_box_the_words_or_their_line(boxes, expected_defect):
    words = [(make_axis_aligned_quad(left, 10, left + 50, 30), "word") for left in (10, 70)]
    scene = Scene.from_words(np.zeros((400, 400, 3), np.uint8), words)
    quads = np.array([make_axis_aligned_quad(*box) for box in boxes], np.float32).reshape(-1, 4, 2)
    defect = diagnose_detector(lambda _: quads, [scene])
    assert defect is None if expected_defect is None else defect.startswith(expected_defect)
