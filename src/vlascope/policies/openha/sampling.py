"""Nucleus sampling from numbers that were drawn beforehand, so that a row's reply depends on its seed alone."""

from torch import Tensor


def sample(logits: Tensor, uniforms: Tensor, temperature: float, top_p: float) -> Tensor:
    """A token for each row of [row, token] logits. At a temperature of 0, the likeliest."""
    if not temperature:
        return logits.argmax(dim=-1)
    chances, order = (logits / temperature).softmax(dim=-1).sort(dim=-1, descending=True, stable=True)
    nucleus = chances * (chances.cumsum(dim=-1) - chances < top_p)
    # Back in the vocabulary's order, where two tokens that swap ranks by rounding do not swap outcomes.
    totals = nucleus.scatter(-1, order, nucleus).double().cumsum(dim=-1)
    return (totals <= uniforms[:, None] * totals[:, -1:]).sum(dim=-1)
