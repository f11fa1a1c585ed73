"""Running a generator on a thread of its own, so that the stages of a pipeline overlap."""

import contextlib
import queue
import threading
from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.1  # How often a blocked producer checks that its consumer still exists.
_JOIN_SECONDS = 2.0  # A producer that is blocked in a read for longer is left to end by itself.


def prefetch_items(items: Generator[T, None, None], max_count: int) -> Generator[T, None, None]:
    """Yield `items`, of which a thread computes up to `max_count` in advance.

    An exception is raised after the items that preceded it. Closing the result closes `items`.
    """
    # A tuple holds an item, and None marks the end.
    buffer: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(max_count)
    is_closed = threading.Event()

    def put_entry(entry: tuple[T] | BaseException | None) -> bool:
        while not is_closed.is_set():
            with contextlib.suppress(queue.Full):
                buffer.put(entry, timeout=_POLL_SECONDS)
                return True
        return False

    def run_producer() -> None:
        try:
            with contextlib.closing(items):
                for item in items:
                    if not put_entry((item,)):
                        return
        except BaseException as error:
            put_entry(error)
        else:
            put_entry(None)

    producer = threading.Thread(target=run_producer, daemon=True)
    producer.start()
    try:
        while (entry := buffer.get()) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield entry[0]
    finally:
        is_closed.set()
        producer.join(_JOIN_SECONDS)
