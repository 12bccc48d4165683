"""What every figure says of itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caption:
    policy: str
    world: str
    pilot: bool

    def __str__(self) -> str:
        return f"{self.policy} in {self.world}" + (" · pilot run" if self.pilot else "")
