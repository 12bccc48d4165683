"""The progress study's other episodes and other instructions."""

import dataclasses
from collections.abc import Sequence

from vlascope.analysis.folds import Role, role_of
from vlascope.engine.trials import Trial
from vlascope.policies.protocol import Prompt
from vlascope.studies.arms import Sample
from vlascope.studies.progress.design import STRENGTHS, Alarms, Interruptions
from vlascope.worlds.perturbations import OF_PICTURES, Perturbation
from vlascope.worlds.protocol import EpisodeKey

OTHER_TASK, SWAPPED_OBJECT, PARAPHRASE = "other_task", "swapped_object", "paraphrase"
_INTERRUPTED_FROM = range(20, 45)  # policy steps


def interrupted_trials(plain: Sequence[Trial], settings: Interruptions) -> dict[str, list[Trial]]:
    def interrupt(trial: Trial, kind: str) -> Trial:
        start = _INTERRUPTED_FROM[trial.key.seed_for(kind) % len(_INTERRUPTED_FROM)]
        return dataclasses.replace(trial, perturbation=Perturbation(kind, getattr(settings, kind), start))

    return {
        kind: [interrupt(trial, kind) for trial in _spread(plain, "test", settings.episodes, turn)]
        for turn, kind in enumerate(("pause", "setback"))
    }


def possible_perturbations(sample: Sample) -> list[str]:
    return [*OF_PICTURES, *sample.world.disturbances, "wrong_instruction"]


def perturbed_trials(sample: Sample, plain: Sequence[Trial], settings: Alarms) -> dict[str, list[Trial]]:
    def perturb(trial: Trial, kind: str, strength: float) -> Trial:
        if kind == "wrong_instruction":
            return dataclasses.replace(trial, prompt=sample.prompt("wrong", trial.key))
        return dataclasses.replace(trial, perturbation=Perturbation(kind, strength, settings.start))

    kinds = settings.perturbations or {
        kind: each for kind, each in STRENGTHS.items() if kind in possible_perturbations(sample)
    }
    return {
        kind: [
            perturb(trial, kind, strength)
            for trial in (
                *_spread(plain, "fit", settings.episodes, turn),
                *_spread(plain, "test", settings.episodes, turn),
            )
        ]
        for turn, (kind, strength) in enumerate(kinds.items())
    }


def counterfactual_prompts(sample: Sample, plain: Sequence[Trial]) -> dict[str, dict[Trial, Prompt]]:
    """Another task's instruction for every episode that has one; the other kinds only for the test episodes."""
    tasks, test = sample.world.tasks, [trial for trial in plain if role_of(trial.key) == "test"]
    others = {trial: _other_task(sample, trial.key) for trial in plain}
    swaps = {trial: tasks[trial.key.task].swapped_object for trial in test}
    prompts = {
        OTHER_TASK: {trial: Prompt(tasks[other].instruction) for trial, other in others.items() if other is not None},
        SWAPPED_OBJECT: {trial: Prompt(text) for trial, text in swaps.items() if text},
        PARAPHRASE: {trial: sample.prompt("paraphrase", trial.key) for trial in test if sample.has_paraphrases()},
    }
    return {kind: each for kind, each in prompts.items() if each}


def _other_task(sample: Sample, key: EpisodeKey) -> int | None:
    """Instructions an odd distance apart are for fitting and the others are held out, in both orders.

    Tasks that move the same thing are not paired, since progress in one is progress in the other.
    """
    tasks = sample.world.tasks
    texts = [*dict.fromkeys(tasks[task].instruction for task in sample.tasks)]  # scenes can share one
    places = {task: texts.index(tasks[task].instruction) for task in sample.tasks}
    others = [task for task in sample.tasks if places[task] != places[key.task]]
    apart = [task for task in others if not set(tasks[task].moves) & set(tasks[key.task].moves)] or others
    distances = {task: min(gap := abs(places[task] - places[key.task]), len(texts) - gap) for task in apart}
    partners = [task for task in apart if (distances[task] % 2 == 0) == (role_of(key) == "test")]
    return partners[key.seed_for("partner") % len(partners)] if partners else None


def _spread(plain: Sequence[Trial], role: Role, count: int, turn: int) -> list[Trial]:
    """That many of a role's trials, over as many tasks as can be, beginning where the last kind ended."""
    own = sorted((trial for trial in plain if role_of(trial.key) == role), key=lambda trial: trial.key)
    rounds = sorted(
        own, key=lambda trial: sum(other.key.task == trial.key.task and other.key < trial.key for other in own)
    )
    return [rounds[(turn * count + number) % len(rounds)] for number in range(min(count, len(rounds)))]
