"""What every figure says of itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caption:
    policy: str
    data: str  # the world, or the data set
    pilot: bool

    def __str__(self) -> str:
        return f"{self.policy}, {self.data}" + (" · pilot run" if self.pilot else "")
