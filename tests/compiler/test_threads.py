import cv2
import threadpoolctl
import torch

from e2vts.compiler.threads import get_thread_count, limit_threads


def get_counts():
    blas_counts = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
    return {get_thread_count(), torch.get_num_threads(), cv2.getNumThreads(), *blas_counts}


def test_limit_applies_to_every_library_and_is_undone():
    with limit_threads(2):
        outer_counts = get_counts()
        with limit_threads(1):
            assert get_counts() == {1}
        assert get_counts() == outer_counts
        assert get_thread_count() == 2
