"""Minecraft through MineStudio, in scenes that config declares."""

from dataclasses import dataclass, field

from vlascope.worlds.arenas import Arena, tasks_in
from vlascope.worlds.minestudio.scenes import SCENES, Scene
from vlascope.worlds.protocol import Simulator, Task


@dataclass(frozen=True)
class MineStudio(Arena):
    scenes: dict[str, Scene] = field(default_factory=SCENES.copy, hash=False)
    """By name, and numbered alphabetically. `glowstone`, `mushroom`, `netherrack` and `overworld` when left out."""
    max_steps: int = 600
    """Ticks in an episode, up to 10,000."""
    engine: str | None = field(default=None, compare=False)
    """The folder that holds `engine/`. `$MINESTUDIO_DIR` when left out."""

    name = environment = "minestudio"
    step_seconds = 0.04  # for estimates
    packages = ("minestudio",)

    def __post_init__(self) -> None:
        if not self.scenes or not all(name.isidentifier() for name in self.scenes):
            raise ValueError("give at least one scene, named with letters, digits and underscores")
        if not 1 <= self.max_steps <= 10_000:
            raise ValueError("max_steps must be between 1 and 10000")
        # A key ignores a mapping's order, so the tasks must not depend on it.
        object.__setattr__(self, "scenes", dict(sorted(self.scenes.items())))

    @property
    def tasks(self) -> tuple[Task, ...]:
        names = {
            name: (scene.block.replace("_", " "), scene.mob.replace("_", " ")) for name, scene in self.scenes.items()
        }
        return tasks_in(names)

    @property
    def step_limit(self) -> int:
        return self.max_steps

    def simulator(self) -> Simulator:
        from vlascope.worlds.minestudio.simulator import MineStudioSimulator

        return MineStudioSimulator([*self.scenes.values()], self.engine)
