import contextlib
import json
import socket
from types import SimpleNamespace

import pytest
from support.images import render_text_image
from support.records import make_record

from e2vts.runtime.imaging.views import ArrayImage
from e2vts.runtime.service import monitor as monitor_module
from e2vts.runtime.service.monitor import ServiceMonitor

FRAME = ArrayImage(render_text_image())


@pytest.fixture
def service(tmp_path, monkeypatch):
    """A monitor with a simulated clock and source, whose notifications go to a real socket."""
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(monitor_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    stats = SimpleNamespace(frame_count=0, connection_attempt_count=0)
    source = SimpleNamespace(name="camera:", stats=stats, control=SimpleNamespace(min_interval=0.2))
    monitor = ServiceMonitor(tmp_path / "status.json", "abc", SimpleNamespace(count_queued_records=lambda: 3))
    monitor.observe_source(source)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind("notify")

        def advance_clock(seconds):
            """Report after `seconds`, and return the new notifications and the status."""
            clock.now += seconds
            monitor.report_status()
            notifications = []
            with contextlib.suppress(BlockingIOError):
                while True:
                    notifications.append(receiver.recv(100, socket.MSG_DONTWAIT).decode())
            return notifications, json.loads((tmp_path / "status.json").read_text())

        yield SimpleNamespace(monitor=monitor, source=source, advance_clock=advance_clock)


def test_service_is_ready_at_its_first_frame_and_reports_its_progress(service):
    notifications, status = service.advance_clock(2)
    assert (notifications, status["state"]) == ([], "starting")
    service.monitor.observe_frame(FRAME)
    assert service.advance_clock(2)[0] == ["READY=1", "WATCHDOG=1"]
    service.source.stats.frame_count += 30
    service.monitor.observe_frame(FRAME)
    service.monitor.observe_record(make_record(7))
    status = service.advance_clock(2)[1]
    del status["utc"]
    assert status == {
        "format": 1,
        "build": "abc",
        "source": "camera:",
        "state": "running",
        "uptime_seconds": 6,
        "frame_rate": 15,
        "image": "ok",
        "records": 1,
        "queued_records": 3,
        "last_word": "B-7",
        "last_word_age_seconds": 2,
    }


def test_watchdog_is_fed_during_an_outage_but_not_during_a_hang(service):
    service.monitor.observe_frame(FRAME)
    service.advance_clock(2)
    service.source.stats.frame_count += 300  # The reader thread runs, and the pipeline does not.
    notifications, status = service.advance_clock(10)
    assert (notifications, status["state"], status["image"]) == ([], "no frames", None)
    service.source.stats.connection_attempt_count += 1
    assert service.advance_clock(2)[0] == ["WATCHDOG=1"]
    assert service.advance_clock(2)[0] == []


def test_low_sample_rate_is_not_a_hang(service):
    service.source.control.min_interval = 100
    service.monitor.observe_frame(FRAME)
    assert "WATCHDOG=1" in service.advance_clock(99)[0]
