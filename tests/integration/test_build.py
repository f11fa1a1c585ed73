"""`e2vts build`, and the bundles that it writes."""

import importlib.util
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.cli import (
    E2VTS_COMMAND,
    TEST_WORD_COUNT,
    assert_success,
    copy_with_hard_links,
    get_error_line,
    require_dependency,
    run_build,
    run_e2vts,
)
from support.images import assert_words_match, render_text_image

from e2vts.runtime import Spotter
from e2vts.runtime.bundle.directory import BundleDirectory


def read_model_reports(bundle):
    return json.loads((bundle / "report.json").read_text())["models"]


def test_default_bundle_holds_only_device_libraries_with_their_licenses(rpi4_bundle):
    assert (
        sum(
            file.stat().st_size for file in rpi4_bundle.rglob("*") if file.is_file() and file.suffix != ".pyc"
        )
        < 260e6
    )
    assert BundleDirectory(rpi4_bundle).find_damaged_files() == []
    libraries = {path.name for path in (rpi4_bundle / "lib").iterdir()}
    assert "onnxruntime" in libraries and not libraries & {
        "torch",
        "numba",
        "llvmlite",
        "sklearn",
        "onnx",
        "ai_edge_litert",
    }
    for package in (rpi4_bundle / "lib").glob("*.dist-info"):
        directories = package, rpi4_bundle / "lib" / package.name.split("-")[0]
        assert any(
            re.search("LICEN[CS]E", file.name) for directory in directories for file in directory.rglob("*")
        ), package


def test_pruning_removes_filters_from_the_dense_checkpoints(rpi4_bundle):
    for model in read_model_reports(rpi4_bundle).values():
        source, pruned = model["steps"][:2]
        assert pruned["parameters"] < 0.2 * source["parameters"] and pruned["macs"] < 0.15 * source["macs"]
        assert all(0.3 * dense <= kept < 0.3 * dense + 8 for kept, dense in model["filters"].values())


def test_report_is_self_contained_and_names_no_path(rpi4_bundle):
    page = (rpi4_bundle / "report.html").read_text()
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    for phrase in (
        "trained to be pruned",
        "Filters kept",
        "passed the gate",
        "95% interval",
        "can read only these characters",
        "Before and after",
        "generated words",
        "Float",
    ):
        assert phrase in page
    assert str(rpi4_bundle.parent) not in page + (rpi4_bundle / "manifest.json").read_text()


def test_ce_text_bundle_reads_text(get_bundle):
    assert_words_match(
        Spotter(get_bundle("--target", "rpi-zero2", "--detector", "ce-text")).spot(render_text_image()),
        tolerance=12,
    )


@pytest.mark.parametrize(
    ("package", "detector", "recognizer"),
    [
        ("rapidocr_onnxruntime", "ch_PP-OCRv4_det_infer", "ch_PP-OCRv4_rec_infer"),
        ("rapidocr", "PP-OCRv6_det_small", "PP-OCRv6_rec_small"),
    ],
)
def test_pp_ocr_bundle_reads_text(tmp_path, package, detector, recognizer):
    package_spec = importlib.util.find_spec(package)
    require_dependency(package_spec, f"the {package} wheel, which `make test` installs")
    models = Path(package_spec.origin).parent / "models"
    options = [
        "--detector",
        models / f"{detector}.onnx",
        "--recognizer",
        models / f"{recognizer}.onnx",
        "--test-words",
        40,
    ]
    result = assert_success(run_e2vts("build", "--models-only", "--output", tmp_path / "bundle", *options))
    assert "--detector-sparsity prunes it" in result.stdout
    words = {"Fire": (150, 100), "exit": (265, 100), "HARBOUR": (300, 250)}
    assert_words_match(Spotter(tmp_path / "bundle").spot(render_text_image(words)), words, tolerance=16)


def test_output_directory_with_other_content_is_unchanged(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    assert "is not a bundle" in get_error_line(run_e2vts("build", "--output", tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.json"]


def test_killed_build_keeps_the_old_bundle_and_the_next_keeps_user_files(host_bundle, rpi4_bundle, tmp_path):
    bundle = copy_with_hard_links(host_bundle, tmp_path / "bundle")
    (bundle / "words.jsonl").write_text("mine")
    with subprocess.Popen(
        [*E2VTS_COMMAND, "build", "--output", bundle, "--test-words", str(TEST_WORD_COUNT)]
    ) as process:
        while not (tmp_path / ".bundle.partial/lib").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert (tmp_path / ".bundle.partial/lib").exists()
    assert BundleDirectory(bundle).manifest.target.name == "host"
    assert BundleDirectory(bundle).find_damaged_files() == []
    run_build(bundle, "--models-only", "--archive")
    assert (
        BundleDirectory(bundle).manifest.target.name == "rpi4"
        and (bundle / "words.jsonl").read_text() == "mine"
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bundle", "bundle.tar.xz"]
    assert (tmp_path / "bundle.tar.xz").stat().st_size < 4e6


def test_failed_build_writes_no_bundle(tmp_path, pruned_checkpoints):
    (tmp_path / "broken.onnx").write_text("not a model")
    causes = {
        ("--detector", pruned_checkpoints["crnn"]): "is a recognizer, not a detector",
        ("--detector", "west"): "not one of the shipped models",
        ("--recognizer", tmp_path / "broken.onnx"): "not an ONNX model",
        ("--target", "rpi9"): "not one of the targets",
    }
    for options, cause in causes.items():
        assert cause in get_error_line(run_e2vts("build", "--output", tmp_path / "bundle", *options))
    assert not (tmp_path / "bundle").exists()


def test_unknown_core_fails_the_build(tmp_path):
    board = tmp_path / "rock.toml"
    board.write_text('cpu = "cortex-z9"')
    assert "cortex-z9" in get_error_line(
        run_e2vts("build", "--target", board, "--output", tmp_path / "bundle")
    )
