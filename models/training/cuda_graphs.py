"""Replaying a training pass as one CUDA graph. Launched one by one, its small kernels leave the GPU idle."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from .tasks.base import Batch


class CudaGraphCache:
    """Runs functions of a batch that return a scalar and otherwise only change tensors in place."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._result = torch.zeros((), device=device)
        self._inputs: dict[Hashable, Batch] = {}
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph | None] = {}

    def run_function(self, function: Callable[[Batch], Tensor], batch: Batch, variant: Hashable) -> Tensor:
        """Return `function(batch)`. Calls with equal shapes and `variant` must launch the same kernels.

        The first such call runs as usual, which lets cuDNN choose its kernels; the second is captured.
        """
        shapes = tuple(part.shape for part in batch)
        if shapes not in self._inputs:
            self._inputs[shapes] = tuple(map(torch.empty_like, batch))
        inputs = self._inputs[shapes]
        for static_part, part in zip(inputs, batch, strict=True):
            static_part.copy_(part)
        key = shapes, variant
        if key not in self._graphs:
            self._graphs[key] = None
            self._run_on_own_stream(lambda: self._result.copy_(function(inputs)))
            return self._result.clone()
        graph = self._graphs[key]
        if graph is None:
            graph = self._graphs[key] = torch.cuda.CUDAGraph()
            self._run_on_own_stream(lambda: self._record_graph(graph, function, inputs))
        graph.replay()
        return self._result.clone()

    def _record_graph(
        self, graph: torch.cuda.CUDAGraph, function: Callable[[Batch], Tensor], inputs: Batch
    ) -> None:
        # The loader's threads go on pinning memory meanwhile, which the default mode forbids.
        graph.capture_begin(self._memory_pool, capture_error_mode="thread_local")
        self._result.copy_(function(inputs))
        graph.capture_end()

    def _run_on_own_stream(self, action: Callable[[], object]) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            action()
        torch.cuda.current_stream().wait_stream(self._stream)
