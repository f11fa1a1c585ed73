"""Waiting for another thread or process."""

import time


def wait_until(get_result, timeout=60):
    """Poll `get_result` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (result := get_result()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.02)
    return result
