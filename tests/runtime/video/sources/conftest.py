import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import support
from support.cli import require_dependency

PROLOGUE = """
import ctypes, json, os, pathlib, sys, threading, time
from e2vts.runtime import Options
from e2vts.runtime.video.sources import hardware
from e2vts.runtime.video.sources.factory import open_source
hardware.HARDWARE_DEVICE = pathlib.Path(os.environ["MOCK_DEV"], "video10")
"""


@pytest.fixture(scope="session")
def run_with_v4l2_mock(tmp_path_factory):
    """Return a function that runs Python code over the mock, and returns the JSON that it prints."""
    require_dependency(sys.platform == "linux" and shutil.which("gcc"), "apt install gcc libc6-dev")
    directory = tmp_path_factory.mktemp("v4l2")
    (directory / "video10").touch()
    source = Path(support.__file__).with_name("v4l2_mock.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-O1", "-o", directory / "mock.so", source], check=True)

    def run_code(code, *arguments, fault="", frame_count=0):
        variables = {"LD_PRELOAD": directory / "mock.so", "MOCK_DEV": directory}
        variables |= {"MOCK_FAULT": fault, "MOCK_FRAME_COUNT": str(frame_count)}
        command = [sys.executable, "-c", PROLOGUE + textwrap.dedent(code), *map(str, arguments)]
        result = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout), result.stderr

    return run_code
