from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from e2vts.compiler import build_bundle
from e2vts.compiler.build import BuildOutput
from e2vts.compiler.cli import main
from e2vts.runtime import E2vtsError


@pytest.fixture
def builds(monkeypatch):
    """The options of each build that was started. None of them runs."""
    calls = []

    def record_options(**options):
        calls.append(options)
        return BuildOutput(options["output"], "summary")

    monkeypatch.setattr("e2vts.compiler.build.execute_build", record_options)
    return calls


def run_build_command(*arguments):
    return CliRunner().invoke(main, ["build", *map(str, arguments)])


def test_file_keywords_and_command_line_give_the_same_options(builds, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "mine.onnx").touch()
    config = tmp_path / "build.toml"
    lines = ['os = "bookworm"', "max-drop = 2", "test_words = 50", "dct = 0.25", "archive = true"]
    lines += ['detector = "ce-text"', 'recognizer = "mine.onnx"', 'data = ["photos"]', 'output = "out"']
    config.write_text("\r\n".join(lines), "utf-8-sig")
    run_build_command(
        *("--os", "bookworm", "--max-drop", 2, "--test-words", 50, "--dct", 0.25, "--archive"),
        *("--detector", "ce-text", "--recognizer", tmp_path / "mine.onnx"),
        *("--data", tmp_path / "photos", "-o", tmp_path / "out"),
    )
    run_build_command("--config", config)
    assert build_bundle(config=config) == tmp_path / "out"
    build_bundle(
        os="bookworm",
        max_drop=2,
        test_words=np.int64(50),
        dct=0.25,
        archive=True,
        detector="ce-text",
        recognizer=tmp_path / "mine.onnx",
        data=tmp_path / "photos",
        output=str(tmp_path / "out"),
        threads=None,
    )
    assert builds == [builds[0]] * 4
    assert (builds[0]["os_release"], builds[0]["dct"]) == ("bookworm", 0.25)


def test_command_line_and_keywords_override_the_file(builds, tmp_path):
    config = tmp_path / "build.toml"
    config.write_text("seed = 1\nsize = 640")
    run_build_command("--seed", 2, "--config", config)
    build_bundle(seed=2, config=config)
    assert [(options["seed"], options["size"]) for options in builds] == [(2, 640)] * 2


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"sparsty = 0.5", "unknown option 'sparsty'; did you mean sparsity?"),
        (b"[model]\nsparsity = 0.5", "unknown option 'model'"),
        (b"sparsity = 70", "sparsity: 70.0 is not in the range"),
        (b"seed = 1.5", "seed: '1.5' is not a valid integer"),
        (b"dct = false", "dct must be a number, a string or a path, not False"),
        (b'archive = "no"', "archive must be true or false, not 'no'"),
        (b'data = "missing"', "does not exist"),
        (b"max-drop = 1\nmax_drop = 2", "max_drop is already set"),
        (b"sparsity: 0.5", "line 1"),
        ("seed = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_invalid_file_is_a_usage_error_that_names_it(builds, tmp_path, content, expected_message):
    (tmp_path / "build.toml").write_bytes(content)
    result = run_build_command("--config", tmp_path / "build.toml")
    assert (result.exit_code, builds) == (2, [])
    assert result.stderr.count("build.toml: ") == 1 and expected_message in result.stderr


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"sparsity": 70}, "--sparsity"),
        ({"max_drop": float("nan")}, "--max-drop"),
        ({"thread": 1}, "did you mean threads"),
        ({"detector": ["east"]}, "detector must be"),
        ({"config": Path("missing.toml")}, "does not exist"),
    ],
)
def test_invalid_keyword_raises_the_documented_error(builds, options, expected_message):
    with pytest.raises(E2vtsError, match=expected_message):
        build_bundle(**options)
