"""Evaluation with a stub in place of a bundle."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from support.images import render_text_image

from e2vts.compiler.cli import evaluate as command
from e2vts.runtime import Word
from e2vts.runtime.geometry.quads import make_axis_aligned_quad

QUAD = make_axis_aligned_quad(10, 20, 110, 50)
READINGS = {"new": ["Lodz", "exit", "EXIT", "B-005", "wall"], "old": ["EXIT"]}


def create_stub_spotter(bundle, **_):
    words = [Word(text, 1.0, QUAD) for text in READINGS[bundle.name]]
    return SimpleNamespace(
        spot_video=lambda _: words, detect=lambda _: np.array([QUAD]), spot=lambda *_: words[:1]
    )


@pytest.fixture
def run_eval(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "create_spotter", create_stub_spotter)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clip.mp4").touch()
    (tmp_path / "clip.words.txt").write_bytes("\ufeffŁódź\r\nEXIT; B005, to\r\n\r\n1,000\r\n".encode())
    return lambda *arguments: CliRunner().invoke(command.eval_, ["new", *arguments])


@pytest.mark.parametrize("data", [["."], ["clip.mp4"], ["clip.mp4", "clip.words.txt"]])
def test_a_clip_is_scored_against_a_plain_list_of_words(run_eval, data):
    (scores,) = json.loads(run_eval(*data).stdout)["word_lists"]
    assert (scores["words"], scores["records"], scores["recall"], scores["precision"]) == (4, 5, 0.75, 0.75)
    assert (scores["missed"], scores["unlisted"]) == (["1,000"], ["wall"])


def test_a_baseline_gives_the_difference_of_each_metric(run_eval):
    scores = json.loads(run_eval(".", "--baseline", "old").stdout)
    assert scores["baseline"]["summary"]["word_lists.recall"] == 0.25
    assert scores["difference"] == {
        "word_lists.precision": -0.25,
        "word_lists.recall": 0.5,
        "word_lists.f": 0.35,
    }
    table = run_eval(".", "--baseline", "old", "--format", "table").stdout
    assert ["word_lists.recall", "0.750", "0.250", "+0.500"] in [line.split() for line in table.splitlines()]


@pytest.mark.parametrize(
    ("threshold", "status", "message"),
    [
        ("recall=0.75", 0, ""),
        ("word_lists.recall=0.8", 1, "word_lists.recall is 0.75, under 0.8"),
        ("words.accuracy=0.1", 1, "words.accuracy was not measured"),
        ("recal=0.5", 2, "'recal' is not a metric"),
        ("recall=75", 2, "from 0 to 1"),
        ("recall=nan", 2, "from 0 to 1"),
        ("recall", 2, "expected METRIC=VALUE"),
    ],
)
def test_fail_under_sets_the_exit_status_after_printing_the_scores(run_eval, threshold, status, message):
    result = run_eval(".", "--fail-under", threshold)
    assert result.exit_code == status and message in result.stderr
    assert status == 2 or json.loads(result.stdout)["summary"]["word_lists.recall"] == 0.75


def test_boxes_without_text_score_only_the_detector(run_eval, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), render_text_image())
    (tmp_path / "gt_a.txt").write_text("10,20,110,50\n200,20,300,50\n")
    result = run_eval(".", "--fail-under", "recall=0.1")
    scenes = json.loads(result.stdout)["scenes"]
    assert scenes["detection"] == {"precision": 1, "recall": 0.5, "f": 0.667} and scenes["spotting"] is None
    assert "recall could be scenes.detection.recall or word_lists.recall" in result.stderr
