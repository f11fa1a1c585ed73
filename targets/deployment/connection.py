"""Running the receiver on a device through the user's own ssh."""

import contextlib
import functools
import io
import json
import shlex
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from e2vts.runtime.errors import E2vtsError

from .receiver.protocol import RESPONSE_PREFIX

_SSH_OPTIONS = ("-T", "-o", "ServerAliveInterval=15", "-o", "ConnectTimeout=20")
# Imports the receiver from a zip file in memory, so that `status` works on a full disk too.
_BOOTSTRAP = """\
import os, sys
descriptor = os.memfd_create("receiver")
os.write(descriptor, sys.stdin.buffer.read(int(sys.stdin.buffer.readline())))
sys.path.insert(0, f"/proc/self/fd/{descriptor}")
from receiver.main import main
main()
"""


@dataclass(frozen=True)
class Device:
    destination: str
    """`[USER@]HOST`, as ssh takes it."""
    directory: str = "e2vts"
    """The directory of the releases, relative to the device's home directory."""
    ssh_command: Sequence[str] = ("ssh",)


@functools.cache
def _build_receiver_archive() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(Path(__file__).with_name("receiver").glob("*.py")):
            archive.writestr(f"receiver/{path.name}", path.read_bytes())
    return content.getvalue()


def send_request(
    device: Device,
    request: dict[str, Any],
    upload_files: Callable[[list[str], IO[bytes]], None] | None = None,
) -> dict[str, Any]:
    """Send `request` to the receiver on `device`, and return its result.

    If the receiver lists missing files, `upload_files` gets their names and the stream to write to.

    Raises:
        E2vtsError: The connection or the request failed.
    """
    # All user input travels as JSON, so that no shell interprets it.
    command = [*device.ssh_command, *_SSH_OPTIONS, "--", device.destination]
    command.append(f"python3 -I -c {shlex.quote(_BOOTSTRAP)}")
    archive = _build_receiver_archive()
    request_line = json.dumps(request | {"directory": device.directory}).encode() + b"\n"
    with tempfile.TemporaryFile() as error_output:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=error_output
        ) as process:
            assert process.stdin and process.stdout
            response = {}
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.write(b"%d\n" % len(archive) + archive + request_line)
                process.stdin.flush()
                response = _read_response(process.stdout)
                if upload_files and "missing" in response:
                    upload_files(response["missing"], process.stdin)
            if not response.keys() & {"result", "error"}:
                response = _read_response(process.stdout)
        error_output.seek(0)
        error_lines = error_output.read().decode(errors="replace").strip().splitlines()
    if "result" in response:
        return dict(response["result"])
    cause = error_lines[-1] if error_lines else f"exit status {process.returncode}"
    raise E2vtsError(response.get("error") or f"the connection failed or was cut ({cause})")


def _read_response(stream: IO[bytes]) -> dict[str, Any]:
    """Return the receiver's next response, or an empty one if the stream ends first."""
    marker = f'{RESPONSE_PREFIX}{{"'.encode()
    for line in stream:
        if marker in line and line.endswith(b"\n"):
            return dict(json.loads(line[line.index(marker) + len(RESPONSE_PREFIX) :]))
    return {}
