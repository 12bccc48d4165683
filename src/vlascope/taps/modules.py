"""Connects `Hooks` to the blocks of a network whose forward pass is another library's."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

from torch import Tensor, nn

from vlascope.errors import TapError
from vlascope.taps.hooks import Hooks


@contextlib.contextmanager
def attached(
    hooks: Hooks,
    stream: str,
    modules: Sequence[nn.Module],
    masks_for: Callable[[Tensor], Mapping[str, Tensor]],
    rows: int,
    phases: Sequence[str] = ("prefill",),
    at_input: bool = False,
) -> Iterator[None]:
    """Layer `i` is the output of `modules[i]`, or with `at_input` its input. Its n-th call is the n-th phase.

    A batch that holds each row's cameras one after another is shown as one sequence a row.
    """
    calls: Counter[int] = Counter()

    def visit(layer: int, hidden: Tensor) -> Tensor:
        calls[layer] += 1
        if calls[layer] > len(phases):
            return hidden
        by_row = hidden.reshape(rows, -1, hidden.shape[-1])
        return hooks(stream, layer, phases[calls[layer] - 1], by_row, masks_for(by_row)).reshape(hidden.shape)

    def connect(layer: int) -> Any:
        def edit_input(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            # In place: the caller keeps this tensor for the skip path, which a replacement would not reach.
            inputs[0].copy_(visit(layer, inputs[0].clone()))

        if at_input:
            return modules[layer].register_forward_pre_hook(edit_input)
        return modules[layer].register_forward_hook(lambda _module, _inputs, output: visit(layer, output))

    wanted = [layer for layer in range(len(modules)) if hooks.wants(stream, layer)]
    with contextlib.ExitStack() as handles:
        for layer in wanted:
            handles.callback(connect(layer).remove)
        yield
    for layer in wanted:
        if calls[layer] != len(phases):
            raise TapError(f"The hook at {stream} layer {layer} fired {calls[layer]} times, not {len(phases)}.")


def blocks_of(tower: nn.Module) -> list[nn.Module]:
    """A vision tower's blocks, which releases of transformers nest at different depths."""
    return [*next(module for module in tower.modules() if isinstance(module, nn.ModuleList))]


@contextlib.contextmanager
def remembered(hooks: Hooks, modules: Sequence[nn.Module], of_frames: bool = False) -> Iterator[None]:
    """Let the tape stand in for these modules, which must have no side effects, until an edit has acted."""
    calls: Counter[int] = Counter()

    def stand_in(number: int, forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def recall(*arguments: Any, **named: Any) -> Tensor:
            calls[number] += 1
            # A copy, because callers add to their results in place.
            key = of_frames, number, calls[number]
            return hooks.remember(key, lambda: forward(*arguments, **named), of_frames=of_frames).clone()

        return recall

    with contextlib.ExitStack() as patches:
        for number, module in enumerate(modules if hooks.tape_for(of_frames) is not None else ()):
            patches.enter_context(mock.patch.object(module, "forward", stand_in(number, module.forward)))
        yield
