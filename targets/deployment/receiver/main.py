"""The receiver's entry point."""

import json
import signal
import sys

from .activation import deploy_release, roll_back_release
from .protocol import DeviceError, send_response
from .releases import ReleaseStore
from .status import collect_status

_HANDLERS = {"deploy": deploy_release, "rollback": roll_back_release, "status": collect_status}


def main() -> None:
    """Handle the request on standard input, and respond with its `result` or its `error`."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A transaction finishes even if the connection drops.
    request = json.loads(sys.stdin.buffer.readline())
    try:
        result = _HANDLERS[request["command"]](ReleaseStore(request["directory"]), request)
    except DeviceError as error:
        send_response(error=str(error))
    except OSError as error:
        send_response(error=f"on the device: {error}")
    else:
        send_response(result=result)
