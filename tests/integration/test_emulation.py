"""Real bundles on each core and system, under qemu."""

import cv2
import pytest
from support.cli import (
    assert_success,
    copy_with_hard_links,
    get_error_line,
    replace_bundle_file,
    require_dependency,
    run_e2vts,
)
from support.images import render_text_image

from e2vts.targets.emulation.qemu import INSTALL_HINT, find_missing_tools, run_bundle
from e2vts.targets.profiles import load_target


@pytest.fixture
def emulator():
    require_dependency(not find_missing_tools(), INSTALL_HINT)


RPI5 = ("--target", "rpi5", "--os", "bookworm", "--backend", "tflite")


@pytest.mark.parametrize(
    "options",
    [("--target", "rpi4", "--sparsity", "0.7"), ("--target", "rpi-zero2", "--detector", "ce-text"), RPI5],
    ids=["A72, Trixie, ONNX", "A53, CE-Text", "A76, Bookworm, TFLite"],
)
def test_emulated_output_matches_the_host(emulator, get_bundle, tmp_path, options):
    result = assert_success(
        run_e2vts("verify", copy_with_hard_links(get_bundle(*options), tmp_path / "on the device"))
    )
    assert int(result.stdout.split()[1]) >= 3


def test_verify_fails_when_emulated_output_differs(emulator, rpi4_bundle, tmp_path):
    bundle = copy_with_hard_links(rpi4_bundle, tmp_path / "bundle")
    name = "lib/e2vts/runtime/results.py"
    replace_bundle_file(
        bundle, name, (bundle / name).read_bytes().replace(b"round(x, 1)", b"round(x + 3, 1)")
    )
    for stale in bundle.glob("lib/e2vts/runtime/__pycache__/results.*"):
        stale.unlink()
    cv2.imwrite(str(tmp_path / "sign.png"), render_text_image({"HARBOUR": (128, 32)}, (256, 64)))
    result = run_e2vts("verify", bundle, tmp_path / "sign.png")
    assert result.returncode == 1 and "'HARBOUR' is 3" in result.stderr


def test_pi_5_bundle_reports_missing_features_on_a_pi_4(emulator, get_bundle):
    result = run_bundle(get_bundle(*RPI5), load_target("rpi4", "bookworm"), ["selftest"])
    assert "lacks atomics" in get_error_line(result)
    assert not (get_bundle(*RPI5) / "lib/onnxruntime").exists()
