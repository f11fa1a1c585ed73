import json

import cv2
import numpy as np
import pytest
from support.cli import assert_success, get_error_line, run_build, run_e2vts
from support.images import render_text_image
from support.videos import write_video

from e2vts.models.checkpoint import load_checkpoint
from e2vts.models.data.dataset import read_dataset
from e2vts.models.data.formats.icdar import write_boxes
from e2vts.models.data.formats.icdar_video import read_clip
from e2vts.runtime.geometry.overlap import compute_iou_matrix
from e2vts.runtime.geometry.quads import make_axis_aligned_quad
from e2vts.runtime.video.sources.file import read_all_frames


def run_evaluation(bundle, *arguments, cwd):
    return json.loads(assert_success(run_e2vts("eval", bundle, *arguments, cwd=cwd)).stdout)


def test_known_errors_give_exact_scores_and_a_gallery(host_bundle, spotter, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), render_text_image())
    quads = np.array(
        [word.quad for word in spotter.spot(render_text_image())]
        + [make_axis_aligned_quad(10, 300, 110, 330)]
    )
    write_boxes(tmp_path / "gt_a.txt", quads, ["HARBOUR", "Nation", "<b>gone"])
    cv2.imwrite(str(tmp_path / "word.png"), render_text_image({"B-005": (80, 22)}, (160, 44)))
    (tmp_path / "gt.txt").write_text("word.png\tb005\nword.png\tB-006\n")
    scores = run_evaluation(host_bundle, tmp_path, "--gallery", "worst.html", cwd=tmp_path)
    scenes = scores["scenes"]
    assert scores["words"] == {"count": 2, "accuracy": 0.5, "exact": 0, "edit_distance": 0.5}
    assert (
        scenes["detection"] == {"precision": 1, "recall": 0.667, "f": 0.8} and scenes["spotting"]["f"] == 0.4
    )
    assert scenes["edit_distance"] == pytest.approx((0 + 2 + 5) / 3, abs=1e-3)
    assert scenes["edit_distance_by_length"] == {"<=4": None, "<=8": scenes["edit_distance"], ">8": None}
    assert [scenes[key] for key in ("iou", "iop", "iog")] == pytest.approx([2 / 3] * 3, abs=0.03)
    page = (tmp_path / "worst.html").read_text()
    assert page.count("<figure>") == 3 and "&lt;b&gt;gone" in page
    assert (
        "spotting"
        in assert_success(run_e2vts("eval", host_bundle, tmp_path, "--format", "table", cwd=tmp_path)).stdout
    )


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    video = tmp_path_factory.mktemp("flight") / "flight.mp4"
    assert_success(run_e2vts("sample", video, "--seconds", 10, "--height", 540, "--seed", 1))
    return read_clip(video, video.with_name("flight_GT.xml"))


def test_the_sample_flight_is_read_track_by_track(host_bundle, flight, tmp_path):
    (scores,) = run_evaluation(host_bundle, flight.video, cwd=tmp_path)["videos"]
    assert scores["tracks"] == len(scores["by_track"]) >= 8
    assert scores["recall"] >= 0.8 and scores["right_records"] >= 0.8 and scores["records_per_word"] < 1.3


def test_labelling_stops_at_a_cut_and_overwrites_nothing(host_bundle, flight, tmp_path):
    frames = [frame.to_bgr() for _, frame in zip(range(6), read_all_frames(flight.video), strict=False)]
    video = write_video(tmp_path / "cut.mp4", frames + [render_text_image(size=(960, 540))] * 3)
    assert_success(run_e2vts("label", video, "--bundle", host_bundle, "--output", tmp_path / "out"))
    draft = tmp_path / "out/gt_cut_000000.txt"
    draft.write_text(corrected := draft.read_text() + "1,1,30,1,30,9,1,9,###\n")
    result = assert_success(run_e2vts("label", video, "--labels", draft, "--output", tmp_path / "out"))
    assert (
        "labelled 6 frames" in result.stderr
        and "perhaps" in result.stderr
        and "until the end" not in result.stderr
    )
    assert "exists" in get_error_line(
        run_e2vts("label", video, "--bundle", host_bundle, "--output", tmp_path / "out")
    )
    assert draft.read_text() == corrected


def test_labeled_frames_fine_tune_a_model_that_builds(flight, tmp_path):
    labels = tmp_path / "labels"
    tuned = tmp_path / "tuned.safetensors"
    xml = flight.video.with_name("flight_GT.xml")
    assert_success(
        run_e2vts("label", flight.video, "--labels", xml, "--frames", 8, "--every", 2, "--output", labels)
    )
    dataset = read_dataset([labels])
    assert len(dataset.scenes) == 5 and not dataset.photos and not dataset.videos
    last = dataset.scenes[-1]
    true = np.array([annotation.quad for annotation in flight.frames[8]])
    assert compute_iou_matrix(last.quads[last.is_scored], true).max(1).mean() > 0.85

    assert_success(
        run_e2vts("train", "--from", "crnn", "--data", labels, "--minutes", 0.1, "--output", tuned)
    )
    assert 0.7 in load_checkpoint(tuned).slices
    bundle = run_build(tmp_path / "bundle", "--recognizer", tuned, "--data", labels, "--models-only")
    assert run_evaluation(bundle, labels, cwd=tmp_path)["scenes"]["spotting"]["recall"] > 0.7
