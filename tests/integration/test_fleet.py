"""`deploy`, `status` and `rollback` against real sshd processes, with bundles whose `run` is a stub."""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import systemctl
from support.cli import assert_success, get_error_line, parse_records, require_dependency, run_command
from support.sshd import LoopbackFleet

RELEASED_MANIFEST = Path(__file__).parents[1] / "released/v1/bundle/manifest.json"
STUB_RUN = """#!/usr/bin/env python3
import os, pathlib, socket, sys, time
behavior = (pathlib.Path(__file__).parent / "models/behavior").read_text()
if sys.argv[1] == "selftest":
    sys.exit("error: wrong words" if behavior == "fail the self-test" else 0)
if behavior == "fail at the start" or pathlib.Path("unplugged").exists():
    sys.exit("error: no camera")
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", "\\0" + os.environ["NOTIFY_SOCKET"][1:])
if behavior == "crash":
    sys.exit("error: out of memory")
time.sleep(600)
"""
QUICK_CHECK = ("--settle", "0.1")


@dataclasses.dataclass
class StubBundle:
    path: Path
    build_id: str


@pytest.fixture
def fleet(tmp_path_factory):
    with contextlib.closing(LoopbackFleet(tmp_path_factory.mktemp("fleet"), ["one", "two"])) as fleet:
        yield fleet


@pytest.fixture
def make_bundle(tmp_path):
    def write_bundle(behavior, extra_files=None, runtime="runtime", is_models_only=False):
        path = tmp_path / behavior
        files = {"run": STUB_RUN.encode(), "lib/e2vts/runtime/service/__init__.py": b""}
        files |= {"models/behavior": behavior.encode()} | (extra_files or {})
        for name, content in files.items():
            if not is_models_only or name.startswith("models"):
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(content)
                (path / name).chmod(0o755)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        manifest = json.dumps(
            json.loads(RELEASED_MANIFEST.read_text()) | {"files": digests, "runtime": runtime}
        )
        (path / "manifest.json").write_text(manifest)
        return StubBundle(path, hashlib.sha256(manifest.encode()).hexdigest()[:12])

    return write_bundle


def deploy_bundle(fleet, bundle, *arguments, **settings):
    return fleet.run_e2vts("deploy", bundle.path, *QUICK_CHECK, *arguments, **settings)


def get_sent_megabytes(result):
    return float(re.search(r"sent ([\d.]+) MB", assert_success(result).stderr)[1])


def get_current_behavior(fleet, host="one"):
    return (fleet.homes[host] / "e2vts/current/models/behavior").read_text()


def get_service_command(fleet):
    return systemctl.parse_command(systemctl.read_service_section(fleet.homes["one"]))


def test_interrupted_transfer_resumes_and_unchanged_files_are_not_sent(fleet, make_bundle):
    assert_success(deploy_bundle(fleet, make_bundle("old"), "one"))
    files = {f"lib/{index}": os.urandom(1_000_000) for index in range(4)}
    bundle = make_bundle("new", files)
    cut_after_2500_kb = f'stdbuf -o0 head -c 2500000 | {fleet.ssh} "$@"'
    result = deploy_bundle(fleet, bundle, "one", ssh=shlex.join(["sh", "-c", cut_after_2500_kb, "ssh"]))
    assert "the connection was cut" in get_error_line(result)
    assert get_current_behavior(fleet) == "old"
    assert get_sent_megabytes(deploy_bundle(fleet, bundle, "one")) == 2.0
    assert get_sent_megabytes(deploy_bundle(fleet, make_bundle("newer", files), "one")) == 0.0
    assert (fleet.homes["one"] / "e2vts/current/lib/2").read_bytes() == files["lib/2"]
    assert len(list((fleet.homes["one"] / "e2vts/releases").iterdir())) == 2


def test_models_only_update_needs_the_same_runtime(fleet, make_bundle):
    assert_success(deploy_bundle(fleet, make_bundle("old"), "one"))
    assert_success(deploy_bundle(fleet, make_bundle("new", is_models_only=True), "one"))
    update = make_bundle("newer", runtime="other", is_models_only=True)
    assert "another runtime" in get_error_line(deploy_bundle(fleet, update, "one"))
    assert get_current_behavior(fleet) == "new"


@pytest.mark.parametrize(
    ("behavior", "cause", "settle_seconds"),
    [
        ("fail the self-test", "self-test failed .*wrong words", 0.1),
        ("fail at the start", "did not stay up .no camera", 0.1),
        ("crash", "did not stay up .out of memory", 60),
    ],
)
def test_failed_release_leaves_the_old_one_running(fleet, make_bundle, behavior, cause, settle_seconds):
    assert_success(deploy_bundle(fleet, make_bundle("old"), "one", "--service", "camera:gain=1"))
    result = deploy_bundle(fleet, make_bundle(behavior), "one", "--settle", settle_seconds, "--service")
    assert re.search(cause, get_error_line(result))
    assert get_current_behavior(fleet) == "old"
    assert get_service_command(fleet)[-1] == "camera:gain=1"
    assert systemctl.get_state(fleet.homes["one"]) == "active"
    assert "no earlier release" in get_error_line(fleet.run_e2vts("rollback", "one"))


def test_failure_on_one_host_does_not_stop_the_others(fleet, make_bundle):
    old_bundle = make_bundle("old")
    new_bundle = make_bundle("new")
    assert_success(deploy_bundle(fleet, old_bundle, "one", "two"))
    (fleet.homes["one"] / "unplugged").touch()
    result = deploy_bundle(fleet, new_bundle, "offline", "one", "two", "--service")
    assert result.returncode == 1
    assert re.findall(r"error: (\w+)", result.stderr) == ["offline", "one"]
    result = fleet.run_e2vts("status", "offline", "one", "two")
    offline, first, second = parse_records(result)
    assert "Connection refused" in get_error_line(result) and "Connection refused" in offline["error"]
    assert (first["build"], first["service"]) == (old_bundle.build_id, "not installed")
    assert (second["build"], second["previous_build"]) == (new_bundle.build_id, old_bundle.build_id)
    assert second["service"] == "active"
    assert second["throttling"] == ["under-voltage"]
    assert second["throttling_since_boot"] == ["under-voltage", "throttled"]


def test_rollback_restores_the_release_its_options_and_their_files(fleet, make_bundle, tmp_path):
    def read_service_lexicon():
        command = get_service_command(fleet)
        return Path(command[command.index("--lexicon") + 1]).read_text()

    lexicon = tmp_path / "my racks.txt"
    lexicon.write_text("A1")
    options = ("--service", "--spot-options", "--lexicon 'my racks.txt'")
    assert_success(deploy_bundle(fleet, make_bundle("oldest"), "one", *options, cwd=tmp_path))
    lexicon.write_text("B2")
    assert_success(deploy_bundle(fleet, make_bundle("old"), "one"))
    assert read_service_lexicon() == "A1"
    options = ("--service", "--spot-options", f"--lines --lexicon='{lexicon}'")
    for _ in range(2):  # Repeating a deployment does not displace the release before it.
        assert_success(deploy_bundle(fleet, make_bundle("new"), "one", *options))
    assert read_service_lexicon() == "B2"
    assert_success(fleet.run_e2vts("rollback", "one", *QUICK_CHECK))
    assert (get_current_behavior(fleet), read_service_lexicon()) == ("old", "A1")
    assert "--lines" not in get_service_command(fleet)
    assert systemctl.get_state(fleet.homes["one"]) == "active"
    assert "no earlier release" in get_error_line(fleet.run_e2vts("rollback", "one"))


def test_stopped_service_stays_stopped(fleet, make_bundle):
    assert_success(deploy_bundle(fleet, make_bundle("old"), "one", "--service"))
    systemctl.stop_service(fleet.homes["one"])
    assert_success(deploy_bundle(fleet, make_bundle("new"), "one"))
    assert parse_records(fleet.run_e2vts("status", "one"))[0]["service"] == "stopped"


@pytest.mark.parametrize(
    ("options", "cause", "exit_status"),
    [
        ("--threads=0", "--threads", 2),
        ("--output ftp://127.0.0.1/words", "does not support ftp", 1),
        ("--lexicon missing.txt", "missing.txt is neither on this computer nor on the device", 1),
    ],
)
def test_invalid_service_option_is_rejected_before_the_transfer(
    fleet, make_bundle, options, cause, exit_status
):
    result = deploy_bundle(fleet, make_bundle("new"), "one", "--service", f"--spot-options={options}")
    assert cause in get_error_line(result, exit_status)
    assert not (fleet.homes["one"] / "e2vts/releases").exists()


def test_unit_is_valid_private_and_passes_arguments_verbatim(fleet, make_bundle, tmp_path):
    require_dependency(shutil.which("systemd-analyze"), "sudo apt install systemd")
    source = "rtsp://pilot:a%20b$x@127.0.0.1/live; touch oops"
    options = ("--service", source, "--spot-options", r"--pattern 'B-\d+'")
    result = assert_success(deploy_bundle(fleet, make_bundle("new"), "one", *options))
    home = fleet.homes["one"]
    command = get_service_command(fleet)
    assert command[:4] == [f"{home}/e2vts/current/run", "spot", "--output", f"{home}/e2vts/words.jsonl"]
    assert command[-4:] == ["--pattern", r"B-\d+", "--", source]
    assert "--max-file-size" in command and "--max-total-size" not in command
    section = systemctl.read_service_section(home)
    assert (section["Type"], section["WatchdogSec"], section["Restart"]) == ("notify", "60", "on-failure")
    unit_path = home / ".config/systemd/user/e2vts.service"
    assert unit_path.stat().st_mode & 0o077 == 0
    assert "pilot" not in result.stderr
    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    verification = run_command("systemd-analyze", "verify", "--user", unit_path, env=environment)
    assert assert_success(verification).stderr == ""
