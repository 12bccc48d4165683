"""Prompt conditions, and the trials that they give in a world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from vlascope.engine.trials import Trial
from vlascope.errors import ConfigError
from vlascope.policies.protocol import Prompt
from vlascope.worlds.protocol import EpisodeKey, World

Condition = Literal["original", "paraphrase", "blank", "no_prompt", "wrong"]


@dataclass(frozen=True)
class Sample:
    """Where an experiment draws its episodes from."""

    world: World
    tasks: tuple[int, ...]
    seed: int
    paraphrases: Mapping[str, Sequence[str]]  # by instruction; these replace the world's own

    def trials(self, condition: Condition, episodes: int) -> list[Trial]:
        """The first initial states of each task, so that a larger sample contains a smaller one."""
        tasks = self.world.tasks
        if episodes > (most := min(tasks[task].initial_states for task in self.tasks)):
            raise ConfigError(
                f"{self.world.name} has {most} initial states a task, so it cannot give {episodes} episodes a task. "
                f"Ask for at most {most}."
            )
        keys = [EpisodeKey(task, state, self.seed) for task in self.tasks for state in range(episodes)]
        return [Trial(key, self.prompt(condition, key)) for key in keys]

    def has_paraphrases(self) -> bool:
        tasks = [self.world.tasks[task] for task in self.tasks]
        return all(self.paraphrases.get(task.instruction, task.paraphrases) for task in tasks)

    def prompted_task(self, condition: Condition, task: int) -> int | None:
        if condition in ("blank", "no_prompt"):
            return None
        return (task + 1) % len(self.world.tasks) if condition == "wrong" else task

    def prompt(self, condition: Condition, key: EpisodeKey) -> Prompt:
        prompted = self.prompted_task(condition, key.task)
        if prompted is None:
            return Prompt("", "instruction" if condition == "blank" else "bare")
        task = self.world.tasks[prompted]
        if condition != "paraphrase":
            return Prompt(task.instruction)
        wordings = self.paraphrases.get(task.instruction, task.paraphrases)
        if not wordings:
            raise ConfigError(
                f"There is no paraphrase of {task.instruction!r}. Give one under the experiment's `paraphrases`, "
                "or leave `paraphrase` out of the conditions."
            )
        return Prompt(wordings[key.initial_state % len(wordings)])
