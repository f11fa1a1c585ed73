"""The systemd user unit that runs `spot`."""

import contextlib
import getpass
import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .protocol import DeviceError

UNIT_NAME = "e2vts.service"
MESSAGE_LOG_NAME = "messages.log"
RELEASE_PLACEHOLDER = "\0release"
"""In an argument, stands for the `current` link. No real argument contains a null character."""
_MAX_FILE_MEGABYTES = 8  # About 28,000 records.
_COMMAND_TIMEOUT_SECONDS = 200  # `systemctl restart` waits for the stop and start timeouts below.
_POLL_SECONDS = 0.5  # Far below RestartSec, so that no crash is missed.
_UNIT_TEMPLATE = """\
[Unit]
Description=e2vts text spotting
StartLimitIntervalSec=0

[Service]
ExecStart={command}
StandardError=append:{message_log}
Restart=on-failure
RestartSec=5
KillMode=mixed
TimeoutStartSec=120
TimeoutStopSec=30
{watchdog}
[Install]
WantedBy=default.target
"""
# SIGTERM, not the default SIGABRT, so that a process that can still run writes its pending words.
_WATCHDOG_SETTINGS = "Type=notify\nWatchdogSec=60\nWatchdogSignal=SIGTERM\n"


def get_status_path(root: Path) -> Path:
    """Return the service's status file: in memory if possible, since it is rewritten constantly."""
    runtime_directory = os.environ.get("XDG_RUNTIME_DIR")
    return Path(runtime_directory) / "e2vts-status.json" if runtime_directory else root / "status.json"


def _quote_argument(argument: object) -> str:
    """Quote `argument` so that systemd expands no specifier or variable in it."""
    return json.dumps(str(argument).replace("%", "%%").replace("$", "$$"), ensure_ascii=False)


def render_unit(root: Path, release: Path, log_name: str, arguments: Sequence[str]) -> str:
    """Return the unit that runs `spot` with `arguments`, and appends its records to `log_name` in `root`."""
    command: list[object] = [root / "current/run", "spot", "--output", root / log_name]
    # The first release's bundles send no notifications, so a watchdog would kill them.
    supports_watchdog = (release / "lib/e2vts/runtime/service").is_dir()
    if supports_watchdog:
        command += ["--max-file-size", _MAX_FILE_MEGABYTES, "--status-file", get_status_path(root)]
        command += ["--message-log", root / MESSAGE_LOG_NAME]
    command += [argument.replace(RELEASE_PLACEHOLDER, str(root / "current")) for argument in arguments]
    return _UNIT_TEMPLATE.format(
        command=" ".join(map(_quote_argument, command)),
        message_log=str(root / MESSAGE_LOG_NAME).replace("%", "%%"),
        watchdog=_WATCHDOG_SETTINGS if supports_watchdog else "",
    )


def runs_in_directory(unit: str, root: Path) -> bool:
    """Return whether `unit` runs the releases in `root`. A user has one unit, and can have several roots."""
    return f"ExecStart={_quote_argument(root / 'current/run')}" in unit


def _get_unit_path() -> Path:
    return Path.home() / ".config/systemd/user" / UNIT_NAME


def read_unit() -> str:
    """Return the installed unit, or "" if there is none."""
    return _get_unit_path().read_text() if _get_unit_path().exists() else ""


def write_private_file(path: Path, text: str) -> None:
    """Replace `path` atomically, readable only by its owner: a unit's URLs may hold passwords."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.partial")
    temporary_path.touch(0o600)
    with temporary_path.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)


def _run_command(*command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_COMMAND_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DeviceError(f"`{' '.join(command)}` failed: {error}") from None
    if check and result.returncode:
        raise DeviceError(f"`{' '.join(command)}` failed: {' '.join(result.stderr.split())}")
    return result


def enable_lingering() -> None:
    """Let the user's services start at boot and outlive this login."""
    user = getpass.getuser()
    if not Path("/var/lib/systemd/linger", user).exists():
        try:
            _run_command("loginctl", "enable-linger")
        except DeviceError as error:
            raise DeviceError(f"{error}; run `sudo loginctl enable-linger {user}` there once") from None


def install_unit(unit: str) -> None:
    """Install and enable `unit`; or, if it is "", stop and remove the installed one."""
    if unit:
        write_private_file(_get_unit_path(), unit)
        _run_command("systemctl", "--user", "daemon-reload")
        _run_command("systemctl", "--user", "enable", UNIT_NAME)
        return
    try:
        _run_command("systemctl", "--user", "disable", "--now", UNIT_NAME)
    finally:
        _get_unit_path().unlink(missing_ok=True)
    _run_command("systemctl", "--user", "daemon-reload")


def get_state() -> str:
    """Return the unit's state as `systemctl is-active` names it: `active`, `activating`, `inactive`..."""
    result = _run_command("systemctl", "--user", "is-active", UNIT_NAME, check=False)
    return "active" if result.returncode == 0 else result.stdout.strip() or "unknown"


def stop_service() -> None:
    _run_command("systemctl", "--user", "stop", UNIT_NAME)


def restart_service(root: Path, settle_seconds: float) -> None:
    """Restart the unit, and raise `DeviceError` unless it starts and stays active for `settle_seconds`.

    With `settle_seconds` 0, the restart is only requested.
    """
    if not settle_seconds:
        _run_command("systemctl", "--user", "--no-block", "restart", UNIT_NAME)
        return
    log_path = root / MESSAGE_LOG_NAME
    old_messages = _read_messages(log_path)
    try:
        _run_command("systemctl", "--user", "restart", UNIT_NAME)
        deadline = time.monotonic() + settle_seconds
        while (state := get_state()) == "active":
            if time.monotonic() >= deadline:
                return
            time.sleep(_POLL_SECONDS)
        raise DeviceError("it exited" if state == "inactive" else "it crashed")
    except DeviceError as error:
        lines = _read_messages(log_path).removeprefix(old_messages).splitlines()
        error_lines = [line for line in lines if "error: " in line.lower()]
        cause = error_lines[-1].split("error: ", 1)[-1] if error_lines else error
        raise DeviceError(f"the service did not stay up ({cause}; see {log_path})") from None


def _read_messages(path: Path) -> str:
    with contextlib.suppress(FileNotFoundError):
        return path.read_text(errors="replace")
    return ""
