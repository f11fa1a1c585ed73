"""A real Mosquitto broker on loopback."""

import contextlib
import getpass
import json
import os
import shutil
import socket
import subprocess
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from .cli import assert_success, require_dependency, run_command
from .waiting import wait_until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
USERNAME = "robot"
PASSWORD = "p@ss word"
TOPIC = "site/words"


class MosquittoBroker:
    """Requires a password, and keeps a persistent subscription to `TOPIC` across restarts."""

    def __init__(self, directory):
        require_dependency(MOSQUITTO, "sudo apt install mosquitto")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://{USERNAME}:p%40ss%20word@127.0.0.1:{self.port}/{TOPIC}"
        self.messages = []
        self._config = directory / "mosquitto.conf"
        self._process = None
        assert_success(run_command("mosquitto_passwd", "-c", "-b", directory / "users", USERNAME, PASSWORD))
        self._config.write_text(
            f"listener {self.port} 127.0.0.1\nuser {getpass.getuser()}\npassword_file {directory}/users\n"
            f"persistence true\npersistence_location {directory}/\nmax_queued_messages 0\nlog_dest none\n"
        )
        self.start()
        subscribed = threading.Event()
        self._subscriber = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        self._subscriber.username_pw_set(USERNAME, PASSWORD)
        self._subscriber.reconnect_delay_set(max_delay=1)
        self._subscriber.on_subscribe = lambda *_: subscribed.set()
        self._subscriber.on_message = lambda _client, _data, message: self.messages.append(message)
        self._subscriber.connect("127.0.0.1", self.port)
        self._subscriber.subscribe(TOPIC, qos=1)
        self._subscriber.loop_start()
        wait_until(subscribed.is_set)

    def _is_listening(self):
        assert self._process.poll() is None
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def start(self):
        self._process = subprocess.Popen([MOSQUITTO, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_until(self._is_listening)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def wait_for_records(self, count):
        """Return the first `count` distinct records. QoS 1 may deliver a record twice."""

        def list_payloads():
            return list(dict.fromkeys(message.payload for message in list(self.messages)))

        wait_until(lambda: len(list_payloads()) >= count)
        return [json.loads(payload) for payload in list_payloads()]

    def close(self):
        self._subscriber.disconnect()
        self._subscriber.loop_stop()
        self.stop()
