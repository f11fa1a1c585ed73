"""Publishing records to an MQTT broker."""

import logging
import queue
import urllib.parse
from typing import Any, NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from ..errors import E2vtsError
from ..io.records import Record
from .base import RecordOutput
from .formats import format_json_line

logger = logging.getLogger("e2vts")

MAX_QUEUED_RECORDS = 10_000  # Must stay below 65,535, the number of MQTT packet identifiers.
DRAIN_TIMEOUT_SECONDS = 10.0  # At the end of a run, the longest wait for the next acknowledgement.
_MAX_RECONNECT_DELAY_SECONDS = 4  # Below the drain timeout, so that a broker that is back is found in time.
_KEEPALIVE_SECONDS = 30  # A silent connection is detected after at most twice this.
_DEFAULT_PORT = 1883


class _BrokerAddress(NamedTuple):
    host: str
    port: int
    topic: str
    username: str | None
    password: str | None


def _parse_url(url: str) -> _BrokerAddress:
    """Parse `url`. Error messages do not quote it, since a malformed URL cannot be redacted reliably."""
    usage = "expected mqtt://[USER:PASSWORD@]HOST[:PORT]/TOPIC, with any / ? # @ in PASSWORD percent-encoded"
    try:
        parts = urllib.parse.urlsplit(url)
        port = _DEFAULT_PORT if parts.port is None else parts.port
        (parts.hostname or "").encode("idna")
    except ValueError:
        raise E2vtsError(f"--output has an invalid host or port; {usage}") from None
    topic = urllib.parse.unquote(parts.path.removeprefix("/"))
    if not parts.hostname or not port or not topic or "?" in url:
        raise E2vtsError(f"--output needs a host and a topic, and takes no query; {usage}")
    if "#" in url or set(topic) & set("+#\0"):
        raise E2vtsError(f"--output: a topic to publish to cannot contain the wildcards + and #; {usage}")
    username, password = (part and urllib.parse.unquote(part) for part in (parts.username, parts.password))
    return _BrokerAddress(parts.hostname, port, topic, username, password)


class MqttOutput(RecordOutput):
    """Publishes each record as JSON at QoS 1, and reconnects in the background for as long as it is open.

    Up to `MAX_QUEUED_RECORDS` records wait for the broker. Later ones, and those still waiting at
    `close`, are printed to standard output if `is_only_output`, so that they are not lost.
    """

    def __init__(self, url: str, is_only_output: bool) -> None:
        self._address = _parse_url(url)
        self._name = f"the MQTT broker {self._address.host}:{self._address.port}"
        self._is_only_output = is_only_output
        self._unacknowledged: dict[int, str] = {}  # JSON lines by packet identifier.
        # The network thread reports acknowledgements while it holds a lock that `publish` takes.
        self._acknowledged_ids: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._undelivered_count = 0
        self._is_overflowing = False
        self._outage_cause: str | None = None
        self._is_closing = False
        self._client = Client(CallbackAPIVersion.VERSION2)
        if self._address.username:
            self._client.username_pw_set(self._address.username, self._address.password)
        self._client.max_queued_messages_set(MAX_QUEUED_RECORDS)
        self._client.reconnect_delay_set(max_delay=_MAX_RECONNECT_DELAY_SECONDS)
        self._client.on_connect = self._handle_connect
        self._client.on_connect_fail = lambda *_: self._report_outage("cannot connect")
        self._client.on_disconnect = lambda *_: self._report_outage("connection lost")
        self._client.on_publish = lambda _client, _data, mid, *_: self._acknowledged_ids.put(mid)
        self._client.connect_async(self._address.host, self._address.port, _KEEPALIVE_SECONDS)
        self._client.loop_start()

    def _handle_connect(self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, _: Any) -> None:
        if reason.is_failure:
            self._report_outage(f"connection refused: {reason}")
        elif self._outage_cause:
            self._outage_cause = None
            logger.warning("%s: connected; sending %d records", self._name, self.count_queued_records())

    def _report_outage(self, cause: str) -> None:
        if self._outage_cause is None and not self._is_closing:
            self._outage_cause = cause
            logger.warning("%s: %s; queueing up to %d records", self._name, cause, MAX_QUEUED_RECORDS)

    def count_queued_records(self) -> int:
        return max(0, len(self._unacknowledged) - self._acknowledged_ids.qsize())

    def write(self, record: Record) -> None:
        while not self._acknowledged_ids.empty():
            self._unacknowledged.pop(self._acknowledged_ids.get(), None)
        line = format_json_line(record)
        message = self._client.publish(self._address.topic, line, qos=1)
        is_rejected = message.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
        if is_rejected and not self._is_overflowing:
            logger.warning("%s: the queue is full; new records are not published until it drains", self._name)
        self._is_overflowing = is_rejected
        if is_rejected:
            self._handle_undelivered(line)
        else:
            self._unacknowledged[message.mid] = line

    def _handle_undelivered(self, line: str) -> None:
        self._undelivered_count += 1
        if self._is_only_output:
            print(line, flush=True)

    def close(self) -> None:
        try:
            while self._unacknowledged:
                self._unacknowledged.pop(self._acknowledged_ids.get(timeout=DRAIN_TIMEOUT_SECONDS), None)
        except queue.Empty:
            for line in self._unacknowledged.values():
                self._handle_undelivered(line)
        self._is_closing = True
        self._client.disconnect()
        self._client.loop_stop()
        if self._undelivered_count:
            cause = f" ({self._outage_cause})" if self._outage_cause else ""
            location = "on standard output" if self._is_only_output else "in the other outputs"
            raise E2vtsError(
                f"{self._undelivered_count} records did not reach {self._name}{cause}; they are {location}"
            )
