"""The pass pipeline, in this process, on the pruned checkpoints."""

import json
import lzma
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
from support.cli import TEST_WORD_COUNT
from support.images import render_text_image
from support.videos import write_video

from e2vts.compiler.pipeline.inference import create_detector, create_recognizer
from e2vts.compiler.pipeline.manager import compile_models
from e2vts.compiler.recovery import fine_tuning
from e2vts.compiler.settings import BuildSettings
from e2vts.compiler.sweep import run_sweep
from e2vts.models.training.optimization import OptimizationLoop
from e2vts.runtime.coded_model import MAGIC, decode_model
from e2vts.targets.profiles import load_target


@pytest.fixture(scope="module")
def settings(pruned_checkpoints):
    return BuildSettings(
        load_target("rpi4"),
        str(pruned_checkpoints["east"]),
        str(pruned_checkpoints["crnn"]),
        sparsity=0,
        test_words=TEST_WORD_COUNT,
    )


@pytest.fixture
def step_clock(monkeypatch, empty_cache):
    """Make each step of fine-tuning take 0.4 s, however fast or busy the machine is."""
    losses = []
    step = OptimizationLoop.step
    monkeypatch.setattr(OptimizationLoop, "step", lambda *arguments: losses.append(step(*arguments)))
    monkeypatch.setattr(fine_tuning, "time", SimpleNamespace(monotonic=lambda: 0.4 * len(losses)))


def get_scores(result):
    return {row.step: row.points for row in result.metrics}


def measure_size(results, compress=bytes):
    return sum(len(compress(file)) for result in results.values() for file in result.model.files)


def assert_models_read_text(results):
    assert len(create_detector(results["detector"].model).detect(render_text_image())) == 2
    crop = render_text_image({"B-005": (80, 22)}, (160, 44))
    assert create_recognizer(results["recognizer"].model).read_crop(crop).text == "B-005"


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
@pytest.mark.parametrize("quantize", ["int8", "dynamic", "none"])
def test_each_quantization_mode_keeps_the_score_on_each_backend(settings, backend, quantize):
    results = compile_models(replace(settings, backend=backend, quantize=quantize))
    assert_models_read_text(results)
    for result in results.values():
        scores = get_scores(result)
        assert scores["source"] > 75
        assert scores["lower"] >= scores.get("early exit", scores["export"]) - 1.01
        is_small = result.metrics[-1].bytes < 0.6 * result.metrics[0].bytes
        assert is_small == (quantize != "none")


def test_seven_bit_weights_stay_within_seven_bits(settings):
    results = compile_models(replace(settings, target=replace(settings.target, weight_bits=7)))
    assert_models_read_text(results)
    graph = onnx.load_from_string(decode_model(results["recognizer"].model.files[0])).graph
    arrays = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer]
    assert max(np.abs(array).max() for array in arrays if array.dtype == np.int8) == 63


def test_dct_coding_is_smaller_than_xz(settings):
    # The gate is noisy on so few words, and backs off now and then; the benchmarks hold the real goal.
    assert measure_size(compile_models(settings)) < 0.85 * measure_size(
        compile_models(replace(settings, dct="off")), lzma.compress
    )


def test_detector_is_split_at_an_exit_before_the_bulk_of_its_weights(settings):
    head, tail = compile_models(settings)["detector"].model.files
    assert len(head) < len(tail)


def test_compilation_is_deterministic_and_cached_for_all_boards(settings, tmp_path, monkeypatch):
    first = compile_models(settings)
    with monkeypatch.context() as patch:
        patch.setattr("e2vts.compiler.pipeline.manager.PassManager._run_pass", None)
        cached = compile_models(replace(settings, target=load_target("rpi-zero2", "bookworm")))
    monkeypatch.setenv("E2VTS_CACHE", str(tmp_path))
    again = compile_models(settings)
    for task, result in first.items():
        assert result.model.files == again[task].model.files == cached[task].model.files


def test_least_squares_recovers_an_ordinary_checkpoint(settings):
    for result in compile_models(replace(settings, sparsity=0.35, recover=0, max_drop=100)).values():
        scores = get_scores(result)
        assert result.metrics[1].parameters < 0.9 * result.metrics[0].parameters
        assert scores["recover"] > max(scores["prune"] + 5, scores["source"] - 30)


def test_dct_projection_stores_only_the_kept_frequencies(
    settings, pruned_checkpoints, monkeypatch, step_clock
):
    # On so few words one is worth nearly a point, so by chance the gate would keep layers in float,
    # which are not coded, or choose finer steps.
    for module in ("quantization", "dct_compression"):
        monkeypatch.setattr(f"e2vts.compiler.passes.{module}.MAX_QUANTIZATION_DROP", 100)
    settings = replace(
        settings, detector=str(pruned_checkpoints["ce-text"]), recover=0.02, enforce_gate=False, max_drop=100
    )
    coded = compile_models(replace(settings, dct=0.3))["detector"]
    rows = {row.step: row for row in coded.metrics}
    indices = [lzma.LZMADecompressor().decompress(file[len(MAGIC) + 4 :]) for file in coded.model.files]
    bases = [tuple(entry["basis"]) for index in indices for entry in json.loads(index)]
    assert len(bases) >= 24 and set(bases) == {(round(0.7 * 225), 225)}
    assert rows["compress"].bytes < 0.75 * rows["quantize"].bytes
    assert coded.merge_reports()["projected_points"] > rows["source"].points - 15
    assert coded.merge_reports()["dct"] == 0.3 and abs(rows["compress"].points - rows["quantize"].points) < 5


def test_unlabeled_data_is_scored_by_agreement(settings, tmp_path):
    words = ["Harbour", "Station", "Kitchen", "Library", "Garden", "Office"]
    pages = [
        render_text_image(
            [
                (f"{word}", (120 + 200 * (n % 3), 60 + 70 * (n // 3) + page))
                for n, word in enumerate(words * 2)
            ],
            height=28,
        )
        for page in range(16)
    ]
    for index in range(3):
        write_video(tmp_path / f"flight{index}.mp4", pages[4 * index : 4 * index + 4], rate=1)
    for number, page in enumerate(pages[12:]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), page)
    for result in compile_models(replace(settings, data=(tmp_path,), quantize="dynamic", dct="off")).values():
        report = result.merge_reports()
        assert "model-labelled" in report["test_data"] and "generated" not in report["validation_data"]
        assert "agreement with the source" in report["metric"]
        assert get_scores(result)["lower"] > 95


def test_sweep_writes_a_point_for_each_model_and_sparsity(settings, tmp_path, monkeypatch):
    monkeypatch.setattr("e2vts.compiler.sweep.SPARSITIES", (0.15,))
    points = run_sweep(replace(settings, recover=0, max_drop=100), tmp_path / "sweep.html")
    assert [(point.task, point.sparsity) for point in points] == [
        (task, s) for s in (0, 0.15) for task in ("detector", "recognizer")
    ]
    assert json.loads((tmp_path / "sweep.json").read_text()) == [
        point.to_json(settings.target) for point in points
    ]
    assert "data:image/svg" in (tmp_path / "sweep.html").read_text()
