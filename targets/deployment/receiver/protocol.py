"""Responses from the device to the host."""

import json
from typing import Any

RESPONSE_PREFIX = "e2vts:"
"""Distinguishes a response line from whatever the device's shell prints at login."""


class DeviceError(Exception):
    """A request failed. The host shows the message to the user."""


def send_response(**fields: Any) -> None:
    print(RESPONSE_PREFIX + json.dumps(fields), flush=True)
