import contextlib
import functools
import http.server
import shutil
import ssl
import subprocess
import threading

import numpy as np
import pytest
from support.cli import require_dependency
from support.rtsp import RtspCamera
from support.videos import write_video

from e2vts.runtime import E2vtsError, Options
from e2vts.runtime.video.sources.factory import open_source

IMAGE = np.zeros((48, 64, 3), np.uint8)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    require_dependency(shutil.which("openssl"), "apt install openssl")
    path = tmp_path_factory.mktemp("tls") / "camera.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    options = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-keyout", path.with_suffix(".key")]
    subprocess.run([*command.split(), *options, "-out", path], check=True, capture_output=True)
    return path


@pytest.fixture(params=["https", "rtsps"])
def tls_url(request, tmp_path, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    if request.param == "rtsps":
        with contextlib.closing(RtspCamera(IMAGE, context)) as camera:
            yield f"rtsps://{camera.address}"
        return
    write_video(tmp_path / "a.mkv", [IMAGE] * 3)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/a.mkv"
        server.shutdown()


def read_first_frame(url):
    with contextlib.closing(open_source(url, Options(timeout=30), threading.Event()).read_frames()) as frames:
        return next(frames)


def test_certificate_is_verified_against_the_configured_file(tls_url, certificate, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with pytest.raises(E2vtsError, match="certificate may be untrusted"):
        read_first_frame(tls_url)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert read_first_frame(tls_url).width == 64


def test_srt_is_refused_with_an_alternative():
    with pytest.raises(E2vtsError, match="srt-live-transmit"):
        read_first_frame("srt://127.0.0.1:0")
