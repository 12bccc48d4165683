"""Does the policy use its instruction? The arms differ in their prompt alone."""

from dataclasses import dataclass
from typing import Annotated, get_args

from pydantic import Field

from vlascope.engine.trials import Trial
from vlascope.studies.arms import Condition, Sample
from vlascope.studies.settings import Episodes, Margin


@dataclass(frozen=True)
class Ablation:
    episodes: Episodes = 20
    """For each task and condition. LIBERO has 50 initial states."""
    conditions: Annotated[tuple[Condition, ...], Field(min_length=1)] | None = None
    """All that the world has prompts for when left out."""
    margin: Margin = 0.1
    """The smallest effect of interest, as a share of episodes."""

    def arms(self, sample: Sample) -> dict[Condition, list[Trial]]:
        possible = [each for each in get_args(Condition) if each != "paraphrase" or sample.has_paraphrases()]
        return {condition: sample.trials(condition, self.episodes) for condition in self.conditions or possible}
