"""The client side of systemd's notification protocol, sd_notify(3)."""

import contextlib
import os


def is_supervised() -> bool:
    """Return whether a service manager expects notifications from this process."""
    return bool(os.environ.get("NOTIFY_SOCKET"))


def send_notification(state: str) -> None:
    """Send `state`, such as `READY=1`, to the service manager, if there is one. Never blocks or fails."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    import socket  # Only a service pays for this import.

    if address.startswith("@"):  # An abstract socket.
        address = "\0" + address[1:]
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
        connection.sendto(state.encode(), socket.MSG_DONTWAIT, address)
