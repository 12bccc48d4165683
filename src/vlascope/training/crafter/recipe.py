"""The sizes of the bundled Crafter policy and of its training."""

from dataclasses import dataclass

TRAINED_ON = ("overworld", "netherrack", "mushroom")
TOKEN_SIDE = 8  # pixels: one token a tile
HISTORY, REPLY_TOKENS = 1, 10


@dataclass(frozen=True)
class CrafterRecipe:
    episodes: int = 80_000
    """Of the scripted expert."""
    steps: int = 20_000
    """Of gradient descent."""
    batch: int = 512
    """Ticks a step."""
    width: int = 64
    """Of the residual stream: a multiple of 32, up to 1,024."""
    seed: int = 0
    """Of the demonstrations and the training."""

    def __post_init__(self) -> None:
        if min(self.episodes, self.steps, self.batch) < 1 or self.width % 32 or not 32 <= self.width <= 1024:
            raise ValueError("episodes, steps and batch must be at least 1, and width a multiple of 32 up to 1024")
