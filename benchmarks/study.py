"""A whole progress study at its defaults: `rollout`, `extract` and `sweep` in one run, each weighted by its share.

The shares are those of ten tasks, with the published lengths of the original arm.
"""

import argparse

from benchmarks import extract, rollout, sweep
from benchmarks._openvla import ON_GPU, loaded
from benchmarks._timing import report
from vlascope.studies.arms import Sample
from vlascope.studies.progress import arms
from vlascope.studies.progress.design import Progress

LAYERS = 32


def shares() -> dict[str, float]:
    design, sample = Progress(), Sample(rollout.WORLD, tuple(range(10)), 0, {})
    plain = sample.trials("original", design.episodes)
    others = arms.interrupted_trials(plain, design.interruptions) | arms.perturbed_trials(sample, plain, design.alarms)
    episodes, prompts = len(plain) + sum(map(len, others.values())), arms.counterfactual_prompts(sample, plain)
    steps = rollout.SUCCESS * sum(rollout.SUCCESS_STEPS) / 2 + (1 - rollout.SUCCESS) * rollout.WORLD.step_limit
    settings = design.steerability
    # A fifth of the episodes pick among single and joint sites at both signs, and two fifths test with the controls.
    variants = 0.2 * (LAYERS + 2) * 2 * len(settings.doses) + 0.4 * (2 * settings.random_directions + 5)
    return {
        "rollout": episodes * steps,
        "extract, one prompt": (episodes + len(plain)) * steps,  # with the untrained twin
        "extract, several prompts": sum(map(len, prompts.values())) * steps,
        "sweep": variants * len(plain) * settings.frames,
    }


def main() -> None:
    arguments = rollout.options(argparse.ArgumentParser(description=__doc__)).parse_args()
    frames = 1024 if ON_GPU else 256
    original, costs = rollout.trials_of(["original"], arguments.episodes, arguments.shorten), {}
    with loaded() as bench:
        for name, work in {
            "sweep": lambda: sweep.measure(bench, 11),
            "extract, several prompts": lambda: extract.measure(bench, frames, 3),
            "extract, one prompt": lambda: extract.measure(bench, frames, 1),
            "rollout": lambda: rollout.measure(bench, {"original arm": original}, arguments.batches)["original arm"],
        }.items():
            print(f"{name}:")
            costs[name] = work()
            report(*costs[name], "ms")
    hours = {name: count / 3.6e6 for name, count in shares().items()}
    print("whole study:", ", ".join(f"{name} {count:,.0f}" for name, count in shares().items()))
    best = sum(weight * min(costs[name][1].values()) for name, weight in hours.items())
    report(sum(weight * costs[name][0] for name, weight in hours.items()), {"the best baseline of each": best}, "hours")


if __name__ == "__main__":
    main()
