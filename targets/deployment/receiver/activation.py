"""Deploying and rolling back: changing the current release and its service as one transaction."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import service
from .protocol import DeviceError, send_response
from .releases import ReleaseStore, get_build_id, hash_files

SERVICE_FILES_DIRECTORY = "service"
"""In a release: the files that the service's options name."""
_SAVED_UNIT_NAME = ".unit"  # In a release: the unit that it last ran with, or empty if it had none.


def deploy_release(store: ReleaseStore, request: dict[str, Any]) -> dict[str, Any]:
    """Receive a release, test it, and make it current. On any failure the old release stays current."""
    service_request = request["service"]
    with store.acquire_lock():
        if service_request:
            for name in service_request["device_paths"]:
                if not (Path.home() / name).exists():
                    raise DeviceError(f"{name} is neither on this computer nor on the device")
            service.enable_lingering()
        missing_names = store.stage_existing_files(_list_release_files(store, request))
        send_response(missing=missing_names)
        store.receive_files(sys.stdin.buffer, missing_names)
        _run_selftest(store.incoming)
        old_release = store.get_current()
        older_release = store.get_previous()
        old_unit = service.read_unit()
        release = store.commit_incoming()
        unit = old_unit
        if service_request:
            unit = service.render_unit(
                store.root, release, service_request["log"], service_request["arguments"]
            )
        try:
            is_running = _activate_release(store, release, unit, request["settle"], bool(service_request))
        except DeviceError:
            if store.get_current() != release:
                release.rename(store.incoming)  # The next attempt does not send it again.
            raise
        # Repeating a deployment, as after a partial failure in a fleet, keeps the release to roll back to.
        is_repeat = old_release and unit == old_unit and _has_same_content(old_release, release)
        store.delete_releases(kept=[release, older_release if is_repeat else old_release])
    return {"build": get_build_id(release), "is_running": is_running}


def roll_back_release(store: ReleaseStore, request: dict[str, Any]) -> dict[str, Any]:
    """Make the previous release current again, with the unit that it had."""
    store.require_current()
    with store.acquire_lock():
        release = store.get_previous()
        if release is None:
            raise DeviceError("there is no earlier release to roll back to")
        _run_selftest(release)
        unit = service.read_unit()
        saved_unit = release / _SAVED_UNIT_NAME
        if saved_unit.exists() and service.runs_in_directory(unit, store.root):
            unit = saved_unit.read_text()
        is_running = _activate_release(store, release, unit, request["settle"], should_start=False)
    return {"build": get_build_id(release), "is_running": is_running}


def _list_release_files(store: ReleaseStore, request: dict[str, Any]) -> dict[str, str]:
    """Return the digests of the request's files, and of those that it inherits from the current release."""
    current = store.current_link
    digests: dict[str, str] = request["files"]
    if request["is_models_only"]:
        manifest = json.loads((current / "manifest.json").read_bytes()) if current.exists() else {}
        if manifest.get("runtime") != request["runtime"]:
            raise DeviceError(
                "these models were built for another runtime than the device has; deploy a whole bundle"
            )
        digests |= hash_files(current, "run") | hash_files(current, "lib/**/*")
    if not request["service"]:
        digests |= hash_files(current, f"{SERVICE_FILES_DIRECTORY}/**/*")
    return digests


def _has_same_content(first: Path, second: Path) -> bool:
    patterns = ("manifest.json", f"{SERVICE_FILES_DIRECTORY}/**/*")
    return all(hash_files(first, pattern) == hash_files(second, pattern) for pattern in patterns)


def _run_selftest(release: Path) -> None:
    command = [str(release / "run"), "selftest"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"exit status {result.returncode}"]
        cause = lines[-1].removeprefix("error: ")
        raise DeviceError(f"the self-test failed on the device, so nothing changed ({cause})")


def _activate_release(
    store: ReleaseStore, release: Path, unit: str, settle_seconds: float, should_start: bool
) -> bool:
    """Make `release` current with `unit`, or restore both if that fails. Return whether it was started.

    A service that the user has stopped is started only if `should_start`.
    """
    old_release = store.get_current()
    old_unit = service.read_unit()
    was_running = bool(old_unit) and service.get_state() != "inactive"
    if old_release:
        saved_unit = old_unit if service.runs_in_directory(old_unit, store.root) else ""
        service.write_private_file(old_release / _SAVED_UNIT_NAME, saved_unit)
    should_install = should_start or unit != old_unit
    should_start = service.runs_in_directory(unit, store.root) and (should_start or was_running)
    try:
        store.set_current(release)
        if should_install:
            service.install_unit(unit)
        if should_start:
            service.restart_service(store.root, settle_seconds)
    except (DeviceError, OSError) as error:
        if old_release:
            store.set_current(old_release)
        outcome = f"build {get_build_id(old_release or release)} is {'still ' if old_release else ''}current"
        try:
            with contextlib.suppress(DeviceError):  # The failed unit may not be loaded.
                service.stop_service()
            if service.read_unit() != old_unit:
                service.install_unit(old_unit)
            if was_running:
                service.restart_service(store.root, settle_seconds=0)
        except (DeviceError, OSError) as restore_error:
            outcome += f", but the service could not be restored ({restore_error})"
        raise DeviceError(f"{error}; {outcome}") from None
    return should_start
