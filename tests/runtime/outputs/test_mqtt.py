import contextlib
import json

import pytest
from support.mosquitto import MosquittoBroker
from support.records import make_record
from support.waiting import wait_until

from e2vts.runtime import E2vtsError
from e2vts.runtime.outputs import mqtt
from e2vts.runtime.outputs.base import OutputSettings
from e2vts.runtime.outputs.factory import open_outputs


@pytest.fixture
def broker(tmp_path):
    with contextlib.closing(MosquittoBroker(tmp_path)) as broker:
        yield broker


def test_records_are_published_at_qos_1_beside_a_file(broker, tmp_path):
    records = [make_record(number, text=f"Käse {number}") for number in range(50)]
    with open_outputs([broker.url, str(tmp_path / "words.jsonl")], OutputSettings()) as output:
        for record in records:
            output.write(record)
    assert broker.wait_for_records(50) == records
    assert {message.qos for message in broker.messages} == {1}
    assert list(map(json.loads, (tmp_path / "words.jsonl").read_text().splitlines())) == records


def test_records_of_an_outage_arrive_in_order(broker, caplog):
    records = [make_record(number) for number in range(1500)]
    with open_outputs([broker.url], OutputSettings()) as output:
        output.write(records[0])
        wait_until(lambda: broker.messages and not output.count_queued_records())
        broker.stop()
        for record in records[1:]:
            output.write(record)
        assert output.count_queued_records() == 1499
        broker.start()
    assert broker.wait_for_records(1500) == records
    assert "connection lost" in caplog.text


def test_full_queue_is_reported_and_its_overflow_is_printed(broker, monkeypatch, capsys):
    monkeypatch.setattr(mqtt, "MAX_QUEUED_RECORDS", 5)
    broker.stop()
    records = [make_record(number) for number in range(8)]
    with (
        pytest.raises(E2vtsError, match=r"3 records did not reach .* standard output"),
        open_outputs([broker.url], OutputSettings()) as output,
    ):
        for record in records:
            output.write(record)
        assert output.count_queued_records() == 5
        broker.start()
    printed = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert broker.wait_for_records(5) + printed == records


def test_refused_password_is_named_but_not_shown_and_loses_no_record(broker, monkeypatch, capsys, caplog):
    monkeypatch.setattr(mqtt, "DRAIN_TIMEOUT_SECONDS", 0.1)
    with (
        pytest.raises(E2vtsError, match="Not authorized") as error,
        open_outputs([broker.url.replace("p%40ss", "hunter2")], OutputSettings()) as output,
    ):
        output.write(make_record(1))
        wait_until(lambda: "refused" in caplog.text)
    assert "hunter2" not in caplog.text + str(error.value)
    assert json.loads(capsys.readouterr().out) == make_record(1)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtt://127.0.0.1", "needs a host and a topic"),
        ("mqtt:/127.0.0.1/words", "needs a host and a topic"),
        ("mqtt://127.0.0.1/words?qos=2", "no query"),
        ("mqtt://127.0.0.1:port/words", "invalid host or port"),
        ("mqtt://robot:hunter2/x@127.0.0.1/words", "percent-encoded"),
        ("mqtt://127.0.0.1/site/#", "wildcards"),
        ("mqtt://127.0.0.1/site/+/words", "wildcards"),
        ("mqtts://127.0.0.1/words", "does not support mqtts"),
        ("http://robot:hunter2@127.0.0.1/words", "does not support http"),
    ],
)
def test_invalid_url_is_rejected_and_creates_no_file(url, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(E2vtsError, match=cause) as error, open_outputs([url], OutputSettings()):
        pass
    assert "hunter2" not in str(error.value)
    assert list(tmp_path.iterdir()) == []
