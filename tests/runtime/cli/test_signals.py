import signal

from e2vts.runtime.cli.signals import stop_on_signal


def test_first_signal_sets_the_event_and_handlers_are_restored():
    original_handler = signal.getsignal(signal.SIGINT)
    with stop_on_signal() as stop:
        assert not stop.is_set()
        signal.raise_signal(signal.SIGTERM)
        assert stop.is_set()
        assert signal.getsignal(signal.SIGINT) == signal.SIG_DFL
    assert signal.getsignal(signal.SIGINT) == original_handler
