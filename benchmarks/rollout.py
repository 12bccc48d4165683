"""Closed-loop steps a second in LIBERO, with records and frames on disk.

Random weights never succeed, so every side is given the published ablation's episode lengths, divided by `--shorten`.
The baselines' resets are not timed, and the lock-step one drops each row as it ends. vlascope's time runs from its
first batch to its last record, and includes every later reset.
"""

import argparse
import contextlib
import dataclasses
import itertools
import time
from collections.abc import Mapping, Sequence
from unittest import mock

import numpy as np
import torch

from benchmarks._openvla import ON_GPU, Bench, check_tokens, loaded
from benchmarks._stock_libero import StockLibero
from benchmarks._timing import report, timed
from vlascope import Add, Edit, EpisodeStore, Site
from vlascope.engine.loading import batch_rows
from vlascope.engine.rollout import roll_out
from vlascope.engine.trials import Trial
from vlascope.engine.workers import Workers
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.studies.arms import Sample
from vlascope.worlds.libero.world import Libero

WORLD, CONDITIONS = Libero(), ("original", "blank", "no_prompt", "wrong")
SUCCESS, SUCCESS_STEPS = 0.85, (75, 220)


def trials_of(conditions: Sequence[str], episodes: int, shorten: int) -> list[Trial]:
    """In the workflow's order."""
    sample, rng, trials = Sample(WORLD, tuple(range(10)), 0, {}), np.random.default_rng(0), []
    for condition in conditions:
        for trial in sample.trials(condition, -(-episodes // (10 * len(conditions)))):
            succeeds = condition == "original" and rng.random() < SUCCESS
            steps = int(rng.integers(*SUCCESS_STEPS)) if succeeds else WORLD.step_limit
            trials.append(dataclasses.replace(trial, horizon=max(steps // shorten, 1)))
    return sorted(trials, key=lambda trial: trial.key)


def ours(bench: Bench, workers: Workers, trials: Sequence[Trial], store: EpisodeStore) -> float:
    """Milliseconds a step."""
    policy, batches, respond = bench.policy, [], Policy.respond
    shape = policy.shape_for(batch_rows(policy, bench.machine), (trial.prompt for trial in trials))

    def noted(*arguments: object, **named: object) -> object:
        began, response = time.perf_counter(), respond(*arguments, **named)
        batches.append((began, time.perf_counter()))
        return response

    workers.warm_up(trials[0].key, policy.checkpoint.view)
    seen = workers.first_observation(trials[0].key, policy.checkpoint.view)
    policy.respond([Query(seen, trials[0].prompt)], shape=shape)  # compiles
    with mock.patch.object(Policy, "respond", noted):
        roll_out(bench.setup(WORLD), policy, shape, workers, trials, store, keep_frames=True)
    seconds, steps = time.perf_counter() - batches[0][0], sum(trial.horizon for trial in trials)
    busy, chunk = np.diff(batches).sum(), getattr(policy.checkpoint, "actions_per_query", 1)
    queries = sum(-(-trial.horizon // chunk) for trial in trials)
    print(
        f"  {steps} steps at {steps / seconds:.1f} a second; batches of {shape.rows} were "
        f"{queries / len(batches) / shape.rows:.0%} full, took {1000 * busy / len(batches):.0f} ms, and filled "
        f"{busy / seconds:.0%} of the time",
        flush=True,
    )
    return 1000 * seconds / steps


def lock_step(bench: Bench, envs: StockLibero, trials: Sequence[Trial], **options: bool) -> tuple[float, np.ndarray]:
    """Milliseconds a step for one batch of episodes, and their first queries' tokens."""
    seen, tokens = envs.send({row: trial.key for row, trial in enumerate(trials)}), []
    bench.generate([Query(seen[row], trials[row].prompt) for row in seen], **options)

    def play(seen: dict) -> None:
        while rows := [row for row in seen if len(tokens) < trials[row].horizon]:
            tokens.append(bench.generate([Query(seen[row], trials[row].prompt) for row in rows], **options))
            seen = envs.send(dict(zip(rows, bench.policy.adapter.decode(tokens[-1]).actions[:, 0], strict=True)))

    return 1000 * timed(lambda: play(seen))[0] / sum(trial.horizon for trial in trials), tokens[0]


def measure(
    bench: Bench, workloads: Mapping[str, Sequence[Trial]], batches: Sequence[int]
) -> dict[str, tuple[float, dict[str, float]]]:
    """By workload: our milliseconds a step, and each baseline's. One with edits has no baseline."""
    stores, found = {name: EpisodeStore(bench.folder / name) for name in workloads}, {}
    torch.set_num_threads(max(1, bench.machine.cores // 2))  # as in a rollout job
    with Workers(WORLD, bench.machine) as workers:
        for name, trials in workloads.items():
            print(f"vlascope, {name}:")
            found[name] = ours(bench, workers, trials, stores[name]), {}
    torch.cuda.empty_cache()  # each stock simulator draws on the card too
    with contextlib.closing(StockLibero(bench.machine.cores, bench.policy.checkpoint.view.size)) as envs:
        usual = lock_step(bench, envs, [dataclasses.replace(trials[0], horizon=20)], output_hidden_states=True)[0]
        for rows, (name, trials) in itertools.product(batches, workloads.items()):
            if not trials[0].edits:
                chosen = [trials[place] for place in np.random.default_rng(0).permutation(len(trials))[:rows]]
                cost, tokens = lock_step(bench, envs, chosen)
                print(f"lock-step at batch {rows}, {name}: {cost:.3g} ms a step", flush=True)
                found[name][1].update({"the usual loop": usual, f"lock-step at batch {rows}": cost})
                if ON_GPU:  # the small shape is shown draft frames, which stock LIBERO cannot draw
                    records = (stores[name].read(bench.setup(WORLD).episode(each)) for each in chosen)
                    check_tokens(np.array([record.tokens[0] for record in records]), tokens)
    return found


def options(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--episodes", type=int, default=400 if ON_GPU else 20)
    parser.add_argument("--shorten", type=int, default=15 if ON_GPU else 30)
    parser.add_argument("--batches", type=int, nargs="+", default=[64] if ON_GPU else [4])  # 96 do not fit on the card
    return parser


def main() -> None:
    arguments = options(argparse.ArgumentParser(description=__doc__)).parse_args()
    original, ablation = (
        trials_of(each, arguments.episodes, arguments.shorten) for each in (CONDITIONS[:1], CONDITIONS)
    )
    with loaded() as bench:
        direction = np.random.default_rng(0).normal(size=bench.llama.config.hidden_size)
        edits = (Edit(Site("backbone", 3, "last"), Add(direction), 0.1),)
        steered = [dataclasses.replace(trial, edits=edits) for trial in original]
        found = measure(bench, {"original arm": original, "ablation": ablation, "steered": steered}, arguments.batches)
    print(f"steering costs {found.pop('steered')[0] / found['original arm'][0] - 1:.1%}")
    for name, (cost, baselines) in found.items():
        print(f"{name}: {baselines['the usual loop'] / cost:.1f} times the usual loop")
        report(cost, baselines, "ms a step")


if __name__ == "__main__":
    main()
