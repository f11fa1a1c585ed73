"""RDTech's USB meters UM24C, UM25C and UM34C, over a serial port or Bluetooth RFCOMM."""

import functools
import operator
import os
import re
import select
import socket
import struct
import termios
import time
import tty
from typing import NamedTuple

from .base import Meter, MeterConfigurationError, MeterError


class _MeterModel(NamedTuple):
    name: str
    volts_per_count: float
    amperes_per_count: float


# The meters' protocol: a one-byte request, and a response frame that starts with a 16-bit model ID.
_READ_REQUEST = b"\xf0"
_FRAME_BYTES = 130
_UM34C_ID = 0x0D4C
_MODELS = {
    0x0963: _MeterModel("UM24C", 1e-2, 1e-3),
    0x09C9: _MeterModel("UM25C", 1e-3, 1e-4),
    _UM34C_ID: _MeterModel("UM34C", 1e-2, 1e-3),
}
_FRAME_TRAILER = b"\xff\xf1"  # The UM34C ends with an XOR checksum of the bytes at _CHECKSUM_OFFSETS instead.
_CHECKSUM_OFFSETS = (
    1, 3, 7, 9, 15, 17, 19, 23, 31, 39, 41, 45, 49, 53, 55, 57,
    59, 63, 67, 69, 73, 79, 83, 89, 97, 99, 109, 111, 113, 119, 121, 127,
)  # fmt: skip
_CONNECT_TIMEOUT_SECONDS = 10  # A bound /dev/rfcomm port connects over Bluetooth only once it is opened.
_RESPONSE_TIMEOUT_SECONDS = 1.0  # A frame takes 0.14 s at 9600 baud.
_SETTLING_SECONDS = 0.3  # Delay between connecting and the first request; empirical.
# The allowed difference between the power field and voltage times current, which the meter rounds separately.
_ABSOLUTE_TOLERANCE_WATTS = 0.01
_RELATIVE_TOLERANCE = 0.02


class UmMeter(Meter):
    """`address` is a serial port's path or a Bluetooth MAC address; the default is /dev/rfcomm0."""

    period = 0.5

    def __init__(self, address: str = "") -> None:
        self.name = "the UM meter"
        self._address = address or "/dev/rfcomm0"
        self._descriptor: int | None = None
        deadline = time.monotonic() + _CONNECT_TIMEOUT_SECONDS
        while True:
            try:
                self.read_watts()
                return
            except MeterError as error:
                if self._descriptor is None and not os.path.exists(self._address):
                    raise
                if self._descriptor is None or time.monotonic() >= deadline:
                    self.close()
                    raise MeterConfigurationError(f"no UM meter: {error}") from None

    def _open_connection(self) -> int:
        if re.fullmatch(r"(\w\w:){5}\w\w", self._address):
            if not hasattr(socket, "AF_BLUETOOTH"):
                raise MeterError("this Python has no Bluetooth; use `rfcomm bind` and name the serial port")
            with socket.socket(socket.AF_BLUETOOTH, socket.SOCK_STREAM, socket.BTPROTO_RFCOMM) as connection:
                connection.settimeout(_CONNECT_TIMEOUT_SECONDS)
                connection.connect((self._address, 1))
                descriptor = connection.detach()
        else:
            descriptor = os.open(self._address, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
            if not os.isatty(descriptor):
                os.close(descriptor)
                raise MeterError(f"{self._address} is not a serial port")
            tty.setraw(descriptor)
            attributes = termios.tcgetattr(descriptor)
            attributes[tty.ISPEED] = attributes[tty.OSPEED] = termios.B9600
            termios.tcsetattr(descriptor, termios.TCSANOW, attributes)
        time.sleep(_SETTLING_SECONDS)
        return descriptor

    def read_watts(self) -> float:
        try:
            self._descriptor = self._descriptor or self._open_connection()
            return self._decode_frame(self._fetch_frame(self._descriptor))
        except (OSError, termios.error) as error:
            self.close()
            raise MeterError(f"{self._address}: {getattr(error, 'strerror', None) or error}") from None

    def _fetch_frame(self, descriptor: int) -> bytes:
        while select.select([descriptor], [], [], 0)[0] and os.read(descriptor, 4096):
            pass  # Discard a late response to an earlier request, which holds a stale reading.
        os.write(descriptor, _READ_REQUEST)
        frame = b""
        deadline = time.monotonic() + _RESPONSE_TIMEOUT_SECONDS
        while len(frame) < _FRAME_BYTES:
            if not select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]:
                raise MeterError(f"{self._address} did not respond within {_RESPONSE_TIMEOUT_SECONDS:g} s")
            if not (chunk := os.read(descriptor, 4096)):
                raise ConnectionResetError(0, "the connection closed")
            frame += chunk
            while len(frame) >= 2 and int.from_bytes(frame[:2]) not in _MODELS:
                frame = frame[1:]
        return frame

    def _decode_frame(self, frame: bytes) -> float:
        model_id, voltage_count, current_count, milliwatts = struct.unpack_from(">HHHI", frame)
        model = _MODELS[model_id]
        if model_id == _UM34C_ID:
            checksum = functools.reduce(operator.xor, (frame[offset] for offset in _CHECKSUM_OFFSETS))
            has_valid_trailer = frame[_FRAME_BYTES - 1] == checksum
        else:
            has_valid_trailer = frame[:_FRAME_BYTES].endswith(_FRAME_TRAILER)
        # The checksum omits the current and every high byte, so the fields must also be consistent.
        watts = float(milliwatts / 1000)
        expected_watts = voltage_count * model.volts_per_count * current_count * model.amperes_per_count
        tolerance = _ABSOLUTE_TOLERANCE_WATTS + _RELATIVE_TOLERANCE * expected_watts
        if not has_valid_trailer or abs(expected_watts - watts) > tolerance:
            raise MeterError(f"{self._address} sent a corrupt frame")
        self.name = model.name
        return watts

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None
