"""The number of threads that a build computes with."""

import contextlib
import os
from collections.abc import Iterator

_thread_limit: int | None = None


def get_thread_count() -> int:
    """Return the limit of the enclosing `limit_threads`, or else the number of usable cores."""
    return _thread_limit or os.process_cpu_count() or 1


@contextlib.contextmanager
def limit_threads(thread_count: int | None) -> Iterator[None]:
    """Limit the compiler, PyTorch, OpenCV and BLAS to `thread_count` threads. None changes nothing."""
    global _thread_limit
    if thread_count is None:
        yield
        return
    import cv2
    import sklearn.svm  # noqa: F401 (threadpoolctl limits only the libraries that are already loaded)
    import threadpoolctl
    import torch

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(torch.set_num_threads, torch.get_num_threads())
        cleanup.callback(cv2.setNumThreads, cv2.getNumThreads())
        cleanup.enter_context(threadpoolctl.threadpool_limits(thread_count))
        torch.set_num_threads(thread_count)
        cv2.setNumThreads(thread_count)
        previous_limit = _thread_limit
        _thread_limit = thread_count
        try:
            yield
        finally:
            _thread_limit = previous_limit
