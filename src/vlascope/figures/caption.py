"""What every figure says of itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caption:
    policy: str
    data: str  # the world, or the data set
    pilot: bool
    title: str | None = None  # in place of the figure's own
    width: float = 7.2  # inches: two columns of a paper

    def __str__(self) -> str:
        return f"{self.policy}, {self.data}" + (" · pilot run" if self.pilot else "")
