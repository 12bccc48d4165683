"""A small arena in Crafter that takes Minecraft's keyboard and mouse."""

from dataclasses import dataclass

from vlascope.worlds.arenas import Arena, tasks_in
from vlascope.worlds.crafter.skins import SKINS
from vlascope.worlds.protocol import Simulator, Task

MOB = "cow"


@dataclass(frozen=True)
class Crafter(Arena):
    scenes: tuple[str, ...] = tuple(SKINS)
    """Any of the four. They differ only in their looks."""
    max_steps: int = 40
    """Ticks in an episode, up to 1,000."""

    name = "crafter"
    step_seconds = 0.0005  # for estimates
    packages = ("crafter",)

    def __post_init__(self) -> None:
        if not self.scenes or len(set(self.scenes) & set(SKINS)) < len(self.scenes):
            raise ValueError(f"scenes must be among {', '.join(SKINS)}, each at most once")
        if not 1 <= self.max_steps <= 1000:
            raise ValueError("max_steps must be between 1 and 1000")

    @property
    def tasks(self) -> tuple[Task, ...]:
        return tasks_in({scene: (SKINS[scene].noun, MOB) for scene in self.scenes})

    @property
    def step_limit(self) -> int:
        return self.max_steps

    def simulator(self) -> Simulator:
        from vlascope.worlds.crafter.simulator import CrafterSimulator

        return CrafterSimulator(self.scenes)
