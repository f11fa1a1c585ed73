"""Programs written from the manual of release 0.1.0, run on a bundle of that release.

Change one only together with an upgrade step in CHANGELOG.md.
"""

import json
import threading
from pathlib import Path

import cv2
import onnx
import pytest
from click.testing import CliRunner
from support.cli import assert_success, parse_records, run_e2vts
from support.images import WORDS, assert_words_match, render_text_image
from support.videos import write_video

from e2vts.compiler.cli import main
from e2vts.runtime import DamagedVideoError, E2vtsError, Spotter
from e2vts.runtime.coded_model import decode_model

RELEASED = Path(__file__).parents[1] / "released/v1"
BUNDLE = RELEASED / "bundle"
RELEASED_OPTIONS = json.loads((RELEASED / "command-options.json").read_text())


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("released") / "flight.mp4", [render_text_image()] * 15)


def test_image_methods():
    spotter = Spotter(str(BUNDLE), threads=1, min_confidence=0.6)
    image = render_text_image()
    quads = spotter.detect(image)
    assert quads.shape == (2, 4, 2)
    assert_words_match(spotter.spot(image))
    assert_words_match(spotter.spot(image, quads))
    (reading,) = spotter.read([render_text_image({"HARBOUR": (120, 26)}, (240, 52))])
    assert reading.text == "HARBOUR" and 0.6 < reading.confidence <= 1
    assert [word.text for word in Spotter(BUNDLE, lexicon=["Station"]).spot(image)] == ["Station"]


def test_video_method_with_every_tuning_keyword(video):
    spotter = Spotter(
        BUNDLE,
        **dict.fromkeys(("best_frame", "edge_gate", "early_exit"), True),
        look_rate=2,
        sample_rate=10,
        window=3,
        fft_weight=0.5,
        exit_margin=0,
        size=640,
        min_peaks=1,
        lines=False,
        pattern=None,
        timeout=5,
    )
    words = list(spotter.spot_video(str(video), stop=threading.Event()))
    assert_words_match(words)
    assert len({word.track for word in words}) == 2
    for word in words:
        assert 0 <= word.start <= word.time <= word.end <= 1
        assert word.utc is None and word.crop.ndim == 3


def test_bad_input_raises_the_documented_error(tmp_path):
    assert issubclass(DamagedVideoError, E2vtsError)
    with pytest.raises(E2vtsError):
        list(Spotter(BUNDLE).spot_video(str(tmp_path / "missing.mp4")))


def test_decode_model_returns_a_plain_onnx_file():
    onnx_model = onnx.load_from_string(decode_model((BUNDLE / "models/recognizer.onnx.dct").read_bytes()))
    assert [output.name for output in onnx_model.graph.output] == ["logits"]


def test_spot_command_prints_the_documented_fields(video, tmp_path):
    cv2.imwrite(tmp_path / "sign.png", render_text_image())
    records = parse_records(
        assert_success(run_e2vts("spot", "--bundle", BUNDLE, tmp_path / "sign.png", video))
    )
    assert_words_match(records[: len(WORDS)])
    assert_words_match(records[len(WORDS) :])
    assert set(records[0]) >= {"source", "text", "confidence", "quad"}
    assert set(records[-1]) >= {"source", "text", "confidence", "quad", "track", "start", "end", "time"}


def test_ask_command_prints_the_documented_answers(video, tmp_path):
    (tmp_path / "questions.txt").write_text("HARBOUR;STAIR;\n")
    result = assert_success(run_e2vts("ask", "--bundle", BUNDLE, video, tmp_path / "questions.txt"))
    assert result.stdout.strip() == "HARBOUR: Station;STAIR: -;"


@pytest.mark.parametrize("command", RELEASED_OPTIONS)
def test_command_still_has_its_options(command):
    assert CliRunner().invoke(main, [command, "--help"]).exit_code == 0
    parameters = main.commands[command].params
    options = {name for parameter in parameters for name in (*parameter.opts, *parameter.secondary_opts)}
    assert set(RELEASED_OPTIONS[command].split()) <= options
