"""A CUDA graph of a pass over one token, whose hundreds of small kernels take longer to launch than to run."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor


class Graphed:
    """The function must have run before at these shapes. Each call overwrites the result of the last."""

    def __init__(self, function: Callable[..., Tensor], *examples: Tensor) -> None:
        self._inputs, self._graph = [example.clone() for example in examples], torch.cuda.CUDAGraph()
        self._device = examples[0].device
        stream, first = _workplace(self._device)
        # Not `torch.cuda.graph`, which empties the allocator's cache each time.
        with torch.cuda.device(self._device), torch.cuda.stream(stream):
            self._graph.capture_begin(first.pool(), capture_error_mode="thread_local")
            try:
                self._output = function(*self._inputs)
            finally:
                self._graph.capture_end()

    def __call__(self, *inputs: Tensor) -> Tensor:
        for kept, given in zip(self._inputs, inputs, strict=True):
            kept.copy_(given)
        with torch.cuda.device(self._device):
            self._graph.replay()
        return self._output


@functools.cache
def _workplace(device: torch.device) -> tuple[torch.cuda.Stream, torch.cuda.CUDAGraph]:
    """All graphs share the memory of a first one, which is kept because a pool ends with its last graph."""
    stream, first = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.graph(first, stream=stream, capture_error_mode="thread_local"):
        torch.zeros(1, device=device)
    return stream, first
