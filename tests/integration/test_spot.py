"""The `spot` and `ask` commands, through a bundle's `run` script."""

import contextlib
import csv
import hashlib
import json
import os
import pty
import signal
import subprocess

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from support.cli import (
    assert_success,
    get_error_line,
    get_sorted_texts,
    parse_records,
    run_command,
    run_e2vts,
)
from support.images import add_texture, assert_words_match, render_text_image
from support.mosquitto import MosquittoBroker
from support.videos import make_pan_frames, write_video

from e2vts.models.data.dataset import read_dataset
from e2vts.runtime.imaging.codec import read_image, write_image
from e2vts.runtime.io.media import IMAGE_SUFFIXES


@pytest.fixture
def run_spot(host_bundle, tmp_path):
    cv2.imwrite(str(tmp_path / "sign.png"), render_text_image())
    return lambda *arguments, **settings: run_command(
        host_bundle / "run", "spot", *arguments, cwd=tmp_path, **settings
    )


def test_records_have_the_documented_fields(run_spot, tmp_path):
    write_video(tmp_path / "clip.mp4", [render_text_image()] * 10)
    result = assert_success(run_spot("sign.png", "clip.mp4"))
    still = parse_records(result)[:2]
    video = parse_records(result)[2:]
    assert_words_match(still)
    assert_words_match(video)
    assert list(still[0]) == ["source", "text", "confidence", "quad"] and still[0]["source"] == "sign.png"
    assert list(video[0]) == [*still[0], "track", "start", "end", "time"]
    assert "4 records from 11 frames" in result.stderr and "stage III" in result.stderr


def test_host_command_runs_a_bundle_for_another_target(rpi4_bundle, run_spot, tmp_path):
    assert_words_match(
        parse_records(assert_success(run_e2vts("spot", "--bundle", rpi4_bundle, tmp_path / "sign.png")))
    )


def test_output_to_a_terminal_is_a_table(host_bundle, run_spot, tmp_path):
    reader, terminal = pty.openpty()
    subprocess.run([host_bundle / "run", "spot", "sign.png"], cwd=tmp_path, stdout=terminal, check=True)
    assert [line.split()[0] for line in os.read(reader, 4096).decode().splitlines()] == [
        "text",
        "HARBOUR",
        "Station",
    ]


def test_output_is_appended_after_an_incomplete_line(run_spot, tmp_path):
    assert_success(run_spot("sign.png", "-o", "words.csv"))
    assert_success(run_spot("sign.png", "-o", "words.csv"))
    assert [row["text"] for row in csv.DictReader((tmp_path / "words.csv").open())] == [
        "HARBOUR",
        "Station",
    ] * 2
    (tmp_path / "words.jsonl").write_text('{"source": "half')
    assert_success(run_spot("sign.png", "-o", "words.jsonl"))
    assert_words_match(list(map(json.loads, (tmp_path / "words.jsonl").read_text().splitlines()[1:])))


def test_outputs_never_overwrite_an_input(run_spot, tmp_path):
    before = (tmp_path / "sign.png").read_bytes()
    assert "something other" in get_error_line(run_spot("sign.png", "-o", "sign.png"))
    assert "overwrite" in get_error_line(run_spot("sign.png", "--annotate", "sign.png"), 2)
    assert (tmp_path / "sign.png").read_bytes() == before


def test_corrupt_file_does_not_stop_a_directory(run_spot, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    (tmp_path / "._sign.png").write_bytes(b"macOS")
    (tmp_path / "notes.txt").write_text("not an input")
    result = run_spot(".")
    assert "broken.jpg: not an image" in get_error_line(result)
    assert_words_match(parse_records(result))


@pytest.mark.parametrize(
    "option", ["--threads=0", "--size=5", "--min-confidence=2", "--sample-rate=nan", "--nonsense"]
)
def test_invalid_option_is_a_usage_error(run_spot, option):
    assert option.split("=")[0] in get_error_line(run_spot("sign.png", option), 2)


def test_full_disk_is_an_error_and_closed_pipe_is_silent(host_bundle, run_spot, tmp_path):
    assert "No space left" in get_error_line(run_spot("sign.png", "-o", "/dev/full"))
    assert "No space left" in get_error_line(
        run_command("sh", "-c", '"$0" spot sign.png > /dev/full', host_bundle / "run", cwd=tmp_path)
    )
    result = run_command(
        "sh", "-c", '"$0" spot sign.png sign.png sign.png | true', host_bundle / "run", cwd=tmp_path
    )
    assert result.stderr == ""


@pytest.mark.parametrize(
    "content",
    ["\ufeffharbour\r\n\r\nAirport\r\n", "harbour Airport", "harbour, Airport", '"harbour";"Airport";\n'],
)
def test_lexicon_accepts_common_separators(run_spot, tmp_path, content):
    (tmp_path / "words.txt").write_bytes(content.encode())
    assert get_sorted_texts(
        parse_records(assert_success(run_spot("sign.png", "--lexicon", "words.txt")))
    ) == ["harbour"]


def test_saved_crops_form_a_training_dataset(run_spot, spotter, tmp_path):
    for _ in range(2):
        assert_success(run_spot("sign.png", "--save-crops", "crops"))
    words = read_dataset([tmp_path / "crops"]).words
    assert (
        [word.text for word in words]
        == get_sorted_texts(spotter.read([w.load_image() for w in words[:2]])) * 2
        == ["HARBOUR", "Station"] * 2
    )


def test_annotation_boxes_follow_the_word(run_spot, tmp_path):
    def find_green_pixels(image):
        return np.argwhere(image[..., 1].astype(int) - image[..., 2] > 80)

    write_video(
        tmp_path / "clip.mp4",
        make_pan_frames(
            add_texture(render_text_image({"HARBOUR": (400, 180)}, (900, 360))), range(0, 200, 10)
        ),
    )
    assert_success(run_spot("sign.png", "clip.mp4", "--annotate", "drawn"))
    assert len(find_green_pixels(cv2.imread(str(tmp_path / "drawn/sign.annotated.jpg")))) > 500
    with av.open(str(tmp_path / "drawn/clip.annotated.mp4")) as video:
        boxes = [find_green_pixels(frame.to_ndarray(format="bgr24"))[:, 1] for frame in video.decode(video=0)]
    assert [(box.min() + box.max()) / 2 for box in boxes] == pytest.approx(range(400, 200, -10), abs=10)


def test_every_readable_image_format_is_writable(tmp_path):
    for suffix in (*IMAGE_SUFFIXES, ".JPG"):
        write_image(path := tmp_path / f"drawn{suffix}", render_text_image())
        assert cv2.absdiff(read_image(path), render_text_image()).mean() < 1


def test_images_decoded_by_ffmpeg_are_complete_or_rejected(run_spot, tmp_path):
    (directory := tmp_path / "phone").mkdir()
    for name in ("a.gif", "b.avif"):
        Image.fromarray(render_text_image()).save(directory / name)
    Image.fromarray(render_text_image()).convert("LA").point(lambda level: level // 2).save(
        directory / "parts.avif"
    )
    result = run_spot("phone")
    assert get_sorted_texts(parse_records(result)) == ["HARBOUR", "HARBOUR", "Station", "Station"]
    assert "parts.avif: a HEIC or AVIF image in several parts" in get_error_line(result)


def test_ask_lists_the_words_seen_with_each_query(host_bundle, tmp_path):
    first, second = (
        render_text_image({"B-005": (200, 100), "Conference": (300, 200)}),
        render_text_image({"STAIR": (400, 150), "EXIT": (400, 250)}),
    )
    write_video(tmp_path / "flight.mp4", [first] * 30 + [render_text_image({})] * 30 + [second] * 30)
    (tmp_path / "questions.txt").write_bytes("\ufeffB005; stair;\r\nB006;Confereence\r\n".encode())
    result = assert_success(
        run_command(host_bundle / "run", "ask", "flight.mp4", "questions.txt", cwd=tmp_path)
    )
    assert result.stdout == "B005: Conference;stair: EXIT;B006: -;Confereence: B005;\n"


def test_interrupted_ask_fails_and_keeps_the_previous_answers(host_bundle, tmp_path):
    content = write_video(tmp_path / "clip.ts", [render_text_image()] * 15).read_bytes()
    (tmp_path / "questions.txt").write_text("HARBOUR;")
    (tmp_path / "answers.txt").write_text("previous")
    command = [host_bundle / "run", "ask", "-", "questions.txt", "-o", "answers.txt"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a pipe holds, so the write returns only once the command is reading.
        process.stdin.write(content * (1 + 200_000 // len(content)))
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        messages = process.communicate()[1].decode()
    assert process.returncode == 1
    assert "interrupted" in messages and "incomplete answers: HARBOUR:" in messages
    assert (tmp_path / "answers.txt").read_text() == "previous"


def test_stream_records_name_their_run_and_build_in_every_output(run_spot, host_bundle, tmp_path):
    video = write_video(tmp_path / "clip.ts", [render_text_image()] * 10)
    with contextlib.closing(MosquittoBroker(tmp_path)) as broker:
        for _ in range(2):
            with video.open("rb") as stream:
                assert_success(run_spot("-", "-o", broker.url, "-o", "words.jsonl", stdin=stream))
        records = list(map(json.loads, (tmp_path / "words.jsonl").read_text().splitlines()))
        assert broker.wait_for_records(len(records)) == records
    build_id = hashlib.sha256((host_bundle / "manifest.json").read_bytes()).hexdigest()[:12]
    assert {record["build"] for record in records} == {build_id}
    assert len({record["run"] for record in records}) == 2
    assert len({(record["run"], record["track"]) for record in records}) == 4
