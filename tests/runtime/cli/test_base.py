import errno
import shutil

import pytest
from click.testing import CliRunner

from e2vts.runtime import E2vtsError
from e2vts.runtime.cli import main
from e2vts.runtime.cli.base import logger, run_with_error_handling


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (E2vtsError("rtsp://pilot:secret@camera/live: \x1b[2J"), r"error: rtsp://camera/live: \x1b[2J"),
        (OSError(errno.EACCES, "Permission denied", "a.png"), "error: a.png: Permission denied"),
        (shutil.Error([("a", "b", "No space left")] * 900), "error: could not copy 900 files: No space left"),
        (MemoryError(), "error: out of memory"),
    ],
)
def test_expected_failure_is_one_sanitized_line(error, expected, capsys, monkeypatch):
    def raise_error():
        raise error

    for name in ("handlers", "propagate", "level"):  # Restores the logger after the test.
        monkeypatch.setattr(logger, name, getattr(logger, name))
    with pytest.raises(SystemExit, match="1"):
        run_with_error_handling(raise_error)
    assert capsys.readouterr().err == f"{expected}\n"


def test_help_groups_the_options_and_ends_with_examples():
    sections = CliRunner().invoke(main, ["spot", "--help"]).output.split("\n\n")
    bodies = dict(section.partition(":\n")[::2] for section in sections)
    assert "--output" in bodies["Output"]
    assert "--min-confidence" in bodies["Reading"]
    assert "--exit-margin" in bodies["Frame filters"]
    assert sections[-1].startswith("Examples:\n  run spot ")


def test_command_summaries_are_not_truncated():
    assert "..." not in CliRunner().invoke(main, ["--help"]).output.partition("Commands:")[2]
