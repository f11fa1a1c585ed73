"""A bundle's `run` script."""

import json
import os
import struct
import sys

import cv2
import pytest
from support.cli import (
    assert_success,
    copy_with_hard_links,
    edit_manifest,
    get_error_line,
    parse_records,
    replace_file,
    run_command,
)
from support.images import assert_words_match, render_text_image

from e2vts.runtime import preflight
from e2vts.runtime.io.files import compute_sha256


@pytest.fixture
def bundle_copy(host_bundle, tmp_path):
    return copy_with_hard_links(host_bundle, tmp_path / "my bundle (é)")


def test_bundle_is_relocatable_and_imports_only_its_own_libraries(bundle_copy, tmp_path):
    cv2.imwrite(str(tmp_path / "sign.png"), render_text_image())
    (tmp_path / "link").symlink_to(bundle_copy / "run")
    for name in ("numpy.py", "json.py", "sitecustomize.py"):
        (tmp_path / name).write_text("raise SystemExit('the wrong module')")
    before = sorted(bundle_copy.rglob("*"))
    result = run_command(
        "./link", "spot", "sign.png", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path), "PATH": os.defpath}
    )
    assert_words_match(parse_records(assert_success(result)))
    assert sorted(bundle_copy.rglob("*")) == before


def test_selftest_detects_corrupt_files_and_wrong_output(bundle_copy):
    assert int(assert_success(run_command(bundle_copy / "run", "selftest")).stdout.split()[1]) >= 3
    answers = json.loads((bundle_copy / "selftest/answers.json").read_text())
    max(answers, key=lambda record: record["confidence"])["quad"][0][0] += 5
    replace_file(bundle_copy / "selftest/answers.json", json.dumps(answers).encode())
    assert "selftest/answers.json" in get_error_line(run_command(bundle_copy / "run", "selftest"))
    edit_manifest(
        bundle_copy,
        lambda manifest: manifest["files"].update(
            {"selftest/answers.json": compute_sha256(bundle_copy / "selftest/answers.json")}
        ),
    )
    result = run_command(bundle_copy / "run", "selftest")
    assert result.returncode == 1 and "pixels off" in result.stderr


@pytest.mark.parametrize(
    ("mutate", "cause"),
    [
        (lambda manifest: manifest.update(format=99), "format 99, newer"),
        (lambda manifest: manifest["target"].update(python="3.9"), "built for Python 3.9"),
        (lambda manifest: manifest["target"]["features"].append("teleport"), "this CPU lacks teleport"),
        (lambda manifest: manifest["target"].update(machine="riscv64"), "e2vts COMMAND --bundle"),
        (lambda manifest: manifest.update(runtime="other"), "another runtime"),
        (lambda manifest: manifest.pop("target"), "damaged"),
    ],
)
def test_incompatibility_is_reported_before_any_library_is_imported(bundle_copy, mutate, cause):
    edit_manifest(bundle_copy, mutate)
    (bundle_copy / "lib/click").rename(bundle_copy / "lib/gone")
    result = run_command(bundle_copy / "run", "--help")
    assert cause in get_error_line(result) and len(result.stderr.splitlines()) == 1


def test_32_bit_system_is_rejected(host_bundle, monkeypatch):
    manifest = json.loads((host_bundle / "manifest.json").read_text())
    monkeypatch.setattr(struct, "calcsize", lambda _: 4)
    assert "32-bit" in preflight.find_incompatibility(manifest, manifest["runtime"])


def test_damaged_model_or_library_is_reported(bundle_copy):
    model, sample = next((bundle_copy / "models").glob("recognizer*")), bundle_copy / "selftest/corridor.jpg"
    replace_file(model, model.read_bytes()[:-1])
    assert f"{model.name} is damaged" in get_error_line(run_command(bundle_copy / "run", "spot", sample))
    (bundle_copy / "lib/numpy").rename(bundle_copy / "lib/gone")
    assert "damaged" in get_error_line(run_command(sys.executable, bundle_copy / "run", "spot", sample))
