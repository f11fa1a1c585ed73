"""An RTSP camera on loopback: H.264 over RTP, interleaved on the TCP connection."""

import contextlib
import itertools
import re
import socket
import struct
import threading
import time
from fractions import Fraction

import av
import numpy as np

FRAME_RATE = 15
MAX_PAYLOAD_BYTES = 1200  # Below the Ethernet MTU.
LIFETIME_SECONDS = 120  # Stops the threads if a test does not close the camera.
SDP = "v=0\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\na=control:video\r\n"  # noqa: E501


def encode_h264_second(image, amplitude=0):
    """Encode one second of `image`, swaying by `amplitude` pixels, and return each frame's NAL units."""
    codec = av.CodecContext.create("libx264", "w")
    codec.height, codec.width = image.shape[:2]
    codec.pix_fmt = "yuv420p"
    codec.time_base = Fraction(1, FRAME_RATE)
    codec.options = {"tune": "zerolatency"}
    packets = []
    for index in range(FRAME_RATE):
        shift = round(amplitude * np.sin(2 * np.pi * index / FRAME_RATE))
        frame = av.VideoFrame.from_ndarray(np.roll(image, shift, 1), format="bgr24")
        frame.pts = index
        packets += codec.encode(frame)
    return [[unit for unit in re.split(b"\0?\0\0\1", bytes(packet)) if unit] for packet in packets]


def split_nal_unit(unit):
    """Split a NAL unit into RTP payloads (FU-A fragments, RFC 6184)."""
    if len(unit) <= MAX_PAYLOAD_BYTES:
        return [unit]
    starts = range(1, len(unit), MAX_PAYLOAD_BYTES)
    flags = [(start == 1) << 7 | (start == starts[-1]) << 6 | unit[0] & 31 for start in starts]
    return [
        bytes([unit[0] & 0xE0 | 28, f]) + unit[s : s + MAX_PAYLOAD_BYTES]
        for s, f in zip(starts, flags, strict=True)
    ]


class RtspCamera:
    """Set `encoded_frames` to change the image, and `is_stalled` to stop sending but stay connected."""

    def __init__(self, image, tls_context=None):
        self._tls_context = tls_context
        self.encoded_frames = encode_h264_second(image)
        self.is_stalled = False
        self._deadline = time.monotonic() + LIFETIME_SECONDS
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}/live"
        threading.Thread(target=self._accept_clients, daemon=True).start()

    def close(self):
        self._deadline = 0
        self._listener.close()

    def _accept_clients(self):
        with contextlib.suppress(OSError):
            while time.monotonic() < self._deadline:
                threading.Thread(
                    target=self._serve_client, args=(self._listener.accept()[0],), daemon=True
                ).start()

    def _serve_client(self, client):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(client)
            if self._tls_context:
                client = stack.enter_context(self._tls_context.wrap_socket(client, server_side=True))
            lines = stack.enter_context(client.makefile("r", newline="\r\n"))
            while request := "".join(itertools.takewhile(str.strip, lines)):
                body = SDP if request.startswith("DESCRIBE") else ""
                sequence_number = re.search(r"CSeq: (\d+)", request)[1]
                headers = f"CSeq: {sequence_number}\r\nSession: 1\r\nContent-Length: {len(body)}\r\n"
                if request.startswith("SETUP"):
                    headers += "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                client.sendall(f"RTSP/1.0 200 OK\r\n{headers}\r\n{body}".encode())
                if request.startswith("PLAY"):
                    self._send_frames(client)
                    return

    def _send_frames(self, client):
        start = time.monotonic()
        sequence = itertools.count()
        frames = self.encoded_frames
        for index in itertools.takewhile(lambda _: time.monotonic() < self._deadline, itertools.count()):
            time.sleep(max(0, start + index / FRAME_RATE - time.monotonic()))
            frames = self.encoded_frames if index % FRAME_RATE == 0 else frames
            payloads = [payload for unit in frames[index % FRAME_RATE] for payload in split_nal_unit(unit)]
            for payload in [] if self.is_stalled else payloads:
                marker = (payload is payloads[-1]) << 7
                header = struct.pack(
                    ">BBHII", 0x80, marker | 96, next(sequence) % 65536, index * 90000 // FRAME_RATE, 1
                )
                client.sendall(struct.pack(">cBH", b"$", 0, len(header + payload)) + header + payload)
