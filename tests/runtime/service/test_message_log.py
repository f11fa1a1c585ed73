import re
import subprocess
import sys

from e2vts.runtime.service.message_log import MAX_LOG_BYTES

PROGRAM = """
import logging, pathlib, sys
from e2vts.runtime.service.message_log import MessageLogHandler
logging.root.addHandler(MessageLogHandler(pathlib.Path(sys.argv[1]), logging.LogRecord.getMessage))
logging.warning("first")
logging.warning("second")
raise RuntimeError("crash")
"""


def test_log_has_timestamps_and_tracebacks_and_is_rotated(tmp_path):
    path = tmp_path / "messages.log"
    path.write_text("\n" * (MAX_LOG_BYTES - 1))
    assert subprocess.run([sys.executable, "-c", PROGRAM, path], capture_output=True).stderr == b""
    assert (tmp_path / "messages.log.1").read_text().endswith("Z first\n")
    assert re.fullmatch(r"[\d-]+T[\d:]+Z second\n.*RuntimeError: crash\n", path.read_text(), re.S)
