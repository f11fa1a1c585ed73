from e2vts.targets.deployment.receiver.service import render_unit


def test_bundle_that_sends_no_notifications_gets_no_watchdog_or_new_options(tmp_path):
    unit = render_unit(tmp_path, tmp_path / "releases/1", "words.jsonl", ["--", "camera:"])
    assert f'"spot" "--output" "{tmp_path}/words.jsonl" "--" "camera:"\n' in unit
    assert "Watchdog" not in unit and "notify" not in unit
