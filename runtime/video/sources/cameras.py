"""Connecting to live sources: the Pi camera, V4L2 devices and network streams."""

import contextlib
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from urllib.parse import parse_qsl

from av.container import InputContainer

from ...errors import E2vtsError
from .decoder import open_container
from .network import get_network_options
from .pipes import PipeReader

_RPICAM_OPTIONS = {
    "shutter": "--shutter",
    "exposure": "--exposure",
    "mode": "--mode",
    "gain": "--gain",
    "focus": "--lens-position",
    "fps": "--framerate",
    "camera": "--camera",
}
_V4L2_OPTIONS = {"size": "video_size", "fps": "framerate", "format": "input_format"}
# AVFMT_FLAG_NONBLOCK, which has no name among FFmpeg's options. Without it, reading from a silent device
# blocks in the kernel, where no timeout applies.
_NONBLOCKING_FLAG = "+4"
_ROW_ALIGNMENT = 128  # Pixels. At other widths, rpicam-vid pads the rows of raw frames.


def open_live_container(
    location: str, timeout: float, stop: threading.Event
) -> contextlib.AbstractContextManager[InputContainer]:
    """Connect to `camera:SETTINGS`, `/dev/videoN?SETTINGS` or a URL. `timeout` is in seconds."""
    if location.startswith("camera:"):
        return _open_pi_camera(
            _parse_settings(location.removeprefix("camera:").lstrip("?"), {*_RPICAM_OPTIONS, "size"}),
            timeout,
            stop,
        )
    if location.startswith("/dev/"):
        device, _, query = location.partition("?")
        options = {
            _V4L2_OPTIONS[key]: value for key, value in _parse_settings(query, set(_V4L2_OPTIONS)).items()
        }
        return open_container(
            device, format="v4l2", options=options | {"fflags": _NONBLOCKING_FLAG}, timeout=timeout
        )
    # A lost UDP packet smears the text until the next keyframe, so TCP is tried first.
    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"} | get_network_options(location)
    return open_container(location, options=options, timeout=timeout)


def _parse_settings(query: str, valid_keys: set[str]) -> dict[str, str]:
    settings = dict(parse_qsl(query.replace(",", "&"), keep_blank_values=True))
    if unknown_keys := sorted(settings.keys() - valid_keys):
        raise E2vtsError(
            f"a camera has no setting {unknown_keys[0]!r}; it has {', '.join(sorted(valid_keys))}"
        )
    return settings


@contextlib.contextmanager
def _open_pi_camera(
    settings: dict[str, str], timeout: float, stop: threading.Event
) -> Iterator[InputContainer]:
    size_text = settings.pop("size", "1920x1080")
    size = re.fullmatch(r"(\d+)x(\d+)", size_text)
    if not size or int(size[1]) % _ROW_ALIGNMENT or int(size[2]) % 2:
        raise E2vtsError(
            f"camera size must be WIDTHxHEIGHT, with a width that is a multiple of {_ROW_ALIGNMENT} "
            f"and an even height, such as 1280x720, not {size_text!r}"
        )
    settings.setdefault("fps", "15")
    if "shutter" not in settings:  # The normal mode exposes for up to 60 ms before it raises the gain.
        settings.setdefault("exposure", "sport")
    command = ["rpicam-vid", "--timeout", "0", "--nopreview", "--verbose", "0"]
    command += ["--codec", "yuv420", "--flush"]
    command += ["--width", size[1], "--height", size[2], "--output", "-"]
    command += [part for key, value in settings.items() for part in (_RPICAM_OPTIONS[key], value)]
    with tempfile.TemporaryFile() as error_log:
        try:
            # In its own process group, the camera does not receive Ctrl-C before records are flushed.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=error_log,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise E2vtsError("the Pi camera needs rpicam-vid: sudo apt install rpicam-apps-lite") from None
        with process:
            assert process.stdout
            try:
                # With --codec yuv420, rpicam-vid writes full-range BT.601.
                options = {"video_size": size[0], "pixel_format": "yuvj420p", "framerate": settings["fps"]}
                with open_container(
                    PipeReader(process.stdout.fileno(), stop, timeout),
                    format="rawvideo",
                    options=options,
                    buffer_size=1 << 20,
                ) as container:
                    yield container
            finally:
                process.kill()
        error_log.seek(0)
        if last_lines := error_log.read().decode(errors="replace").strip().splitlines():
            raise OSError(0, f"rpicam-vid said: {last_lines[-1]}")
