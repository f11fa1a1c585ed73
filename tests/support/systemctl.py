"""A stand-in for `systemctl --user` that really runs the unit's command. The test device executes this file.

Like systemd, it waits for `READY=1` from a `Type=notify` service, and reports one that failed as
`activating`. It does not restart services or enforce the watchdog.
"""

import configparser
import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def read_service_section(home):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(home / ".config/systemd/user/e2vts.service")
    return unit["Service"]


def parse_command(section):
    return shlex.split(section["ExecStart"].replace("%%", "%").replace("$$", "$"))


def get_state(home):
    if not (home / ".pid").exists():
        return "inactive"
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        if Path("/proc", (home / ".pid").read_text(), "cmdline").read_bytes():  # Empty for a zombie.
            return "active"
    return "activating"


def stop_service(home):
    if get_state(home) == "active":
        os.kill(int((home / ".pid").read_text()), signal.SIGTERM)
    while get_state(home) == "active":
        time.sleep(0.02)
    (home / ".pid").unlink(missing_ok=True)


def start_service(home):
    """Return whether the service started."""
    section = read_service_section(home)
    address = f"e2vts-test-{os.getpid()}"
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifications,
        open(section["StandardError"].removeprefix("append:"), "ab") as messages,
    ):
        notifications.bind(f"\0{address}")
        notifications.settimeout(0.1)
        process = subprocess.Popen(
            parse_command(section),
            cwd=home,
            env=os.environ | {"NOTIFY_SOCKET": f"@{address}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=messages,
            start_new_session=True,
        )
        (home / ".pid").write_text(str(process.pid))
        while section.get("Type") == "notify":
            with contextlib.suppress(TimeoutError):
                if notifications.recv(100) == b"READY=1":
                    break
            if process.poll() is not None:
                return False
    return True


def main(arguments):
    home = Path.home()
    if "is-active" in arguments:
        state = get_state(home)
        print(state)
        return 0 if state == "active" else 3
    if {"stop", "restart", "--now"} & set(arguments):
        stop_service(home)
    if "restart" in arguments:
        return 0 if start_service(home) or "--no-block" in arguments else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
