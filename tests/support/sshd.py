"""Devices that are real sshd processes on loopback, each with a temporary home directory."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from . import systemctl
from .cli import assert_success, require_dependency, run_command, run_e2vts
from .waiting import wait_until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
DEVICE_PYTHON = shutil.which("python3.11", path="/usr/bin") or os.path.realpath(sys.executable)


class LoopbackFleet:
    """Hosts that ssh reaches by the aliases `names`. The alias `offline` is a port that refuses."""

    def __init__(self, directory, names):
        require_dependency(SSHD and shutil.which("ssh"), "sudo apt install openssh-server openssh-client")
        self.homes = {name: directory / f"home of {name}" for name in names}
        self.ssh = f"ssh -F {directory}/ssh_config"
        self._directory = directory
        self._stack = contextlib.ExitStack()
        for key in ("host", "user"):
            assert_success(run_command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / key))
        self._write_tools()
        closed_socket = self._stack.enter_context(socket.socket())
        closed_socket.bind(("127.0.0.1", 0))
        ports = {name: self._start_server(name) for name in names} | {
            "offline": closed_socket.getsockname()[1]
        }
        (directory / "known_hosts").write_text(f"device {(directory / 'host.pub').read_text()}")
        (directory / "ssh_config").write_text(
            f"HostName 127.0.0.1\nHostKeyAlias device\nIdentityFile {directory}/user\nBatchMode yes\n"
            f"UserKnownHostsFile {directory}/known_hosts\nKexAlgorithms curve25519-sha256\n"
            + "".join(f"Host {name}\nPort {port}\n" for name, port in ports.items())
        )

    def _write_tools(self):
        tools = self._directory / "bin"
        tools.mkdir()
        (tools / "python3").symlink_to(DEVICE_PYTHON)
        scripts = {
            "systemctl": f'exec python3 -I -S "{systemctl.__file__}" "$@"',
            "loginctl": "",
            "vcgencmd": "echo throttled=0x50001",
        }
        for name, script in scripts.items():
            (tools / name).write_text(f"#!/bin/sh\n{script}\n")
            (tools / name).chmod(0o755)

    def _start_server(self, name):
        directory = self._directory
        self.homes[name].mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        config = directory / f"{name}.conf"
        config.write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {directory}/host\nStrictModes no\nPidFile none\n"
            f"AuthorizedKeysFile {directory}/user.pub\nUsePAM {'yes' if os.getuid() == 0 else 'no'}\n"
            f'SetEnv "HOME={self.homes[name]}" PATH={directory}/bin:/usr/bin:/bin XDG_RUNTIME_DIR=\n'
        )
        log = directory / f"{name}.log"
        server = self._stack.enter_context(subprocess.Popen([SSHD, "-D", "-f", config, "-E", log]))
        self._stack.callback(server.terminate)
        self._stack.callback(systemctl.stop_service, self.homes[name])
        wait_until(lambda: log.exists() and "listening" in log.read_text())
        return port

    def run_e2vts(self, *arguments, ssh=None, **settings):
        return run_e2vts(*arguments, "--ssh", ssh or self.ssh, **settings)

    def close(self):
        self._stack.close()
