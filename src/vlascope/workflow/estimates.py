"""Rough costs of each job, from its size alone. Every episode is taken to run to its step limit."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vlascope.engine.trials import Subject
from vlascope.taps.sites import Capture
from vlascope.workflow.jobs import Job
from vlascope.workflow.plan import Plan
from vlascope.workflow.studies.interventions import ARMS
from vlascope.worlds.protocol import ExternalWorld, World

GB = 1e9
UNKNOWN_WEIGHTS, UNKNOWN_LAYERS = 15 * GB, 32  # a 7B model, until a hub checkpoint has been downloaded
IMPORTED_QUERIES, IMPORTED_EPISODES = 50, 500  # a data set's size is known only once it has been read
TOKENS = 280  # of a query, for each frame of its conversation
GPU_FLOPS, CORE_FLOPS = 400e12, 100e9
START_SECONDS, READ_RATE = 8, 0.2 * GB
SWEPT_QUERIES = 150  # what an offline sweep costs, in whole queries for each episode
PROCESS_MEMORY, WORKER_MEMORY, ENGINE_MEMORY = 3 * GB, 1 * GB, 3 * GB
COMPRESSED = 0.4  # of raw frames, and of float32 activations


@dataclass(frozen=True)
class Cost:
    seconds: float = START_SECONDS
    memory: float = PROCESS_MEMORY  # bytes of main memory
    disk: float = 1e6
    episodes: int = 0  # that it simulates
    queries: int = 0  # that it replays


@dataclass(frozen=True)
class _Model:
    weights: float  # bytes
    layers: int
    chunk: int  # steps that a query gives
    frames: int  # in a query's conversation
    frame_bytes: int

    @classmethod
    def of(cls, subject: Subject) -> "_Model":
        if (checkpoint := subject.checkpoint) is None:
            return cls(UNKNOWN_WEIGHTS, UNKNOWN_LAYERS, 1, 1, 3 * 256**2)
        source, view = checkpoint.sources[0], checkpoint.view
        return cls(
            source.weight_bytes() or UNKNOWN_WEIGHTS,
            max(stream.layers for stream in checkpoint.streams.values()),
            getattr(checkpoint, "actions_per_query", 1),
            view.memory + 1,
            3 * len(view.cameras) * view.size**2,
        )

    @property
    def width(self) -> float:
        return math.sqrt(self.weights / 2 / (12 * self.layers))


class Estimates:
    def __init__(self, plan: Plan, cores: int, gpu: bool) -> None:
        self._jobs, self._cores, self._gpu = plan.jobs, cores, gpu
        self._batch = plan.machine.batch or (96 if gpu else 16)  # the largest default
        self._of = functools.cache(self._cost)

    def of(self, job: Job) -> Cost:
        return self._of(job.output)

    def _cost(self, output: Path) -> Cost:
        job = self._jobs[output]
        if (subject := job.subject) is None:
            return self._without_policy(job)
        model, given = _Model.of(subject), job.arguments
        if "setup" in given:
            cost = self._rollout(model, given["setup"].world, _episode_limits(job), given.get("keep_frames", False))
        elif job.rule == "extract":
            cost = self._replay(model, job)
        else:
            queries = SWEPT_QUERIES * len(given.get("unedited") or given["episodes"])
            frames = self._queries(model, given["world"], len(given.get("episodes", ()))) * model.frame_bytes
            cost = Cost(queries * self._query_seconds(model), PROCESS_MEMORY + min(frames, 16 * GB))
        # The weights pass through main memory on their way to a GPU, and a CPU runs them in float32.
        weights = model.weights * (1.2 if self._gpu else 3)
        loading = START_SECONDS + model.weights / READ_RATE
        return replace(cost, seconds=cost.seconds + loading, memory=cost.memory + weights)

    def _rollout(self, model: _Model, world: World, limits: Sequence[int], keep_frames: bool) -> Cost:
        external, steps = isinstance(world, ExternalWorld), sum(limits)
        queries = steps / model.chunk
        simulating = steps * getattr(world, "step_seconds", 0.005) / self._cores
        thinking = queries * self._query_seconds(model)
        last_wave = 4 * max(self._batch, self._cores)  # the most episodes that hold their frames at once
        rows = self._cores if external else min(len(limits), last_wave) * keep_frames
        running = rows * max(limits, default=0) / model.chunk * model.frame_bytes
        return Cost(
            max(simulating, thinking) if self._gpu else simulating + thinking,
            PROCESS_MEMORY + self._cores * (ENGINE_MEMORY if external else WORKER_MEMORY) + 1.5 * running,
            1e3 * steps + COMPRESSED * queries * model.frame_bytes * (keep_frames or external),
            episodes=len(limits),
        )

    def _replay(self, model: _Model, job: Job) -> Cost:
        given = job.arguments
        if "kinds" in given:
            captures, episodes = [given["capture"]], sum(map(len, given["kinds"].values()))
        else:
            known = not isinstance(given["episodes"], Path)
            captures, episodes = given["captures"], len(given["episodes"]) if known else IMPORTED_EPISODES
        queries = self._queries(model, given["world"], episodes)
        disk = COMPRESSED * 4 * queries * model.width * _layers(captures, model)
        memory = PROCESS_MEMORY + self._cores * WORKER_MEMORY + 4 * 1024 * model.width * _layers(captures, model)
        return Cost(queries * self._query_seconds(model), memory, disk, queries=queries)

    def _without_policy(self, job: Job) -> Cost:
        """An analysis holds a few copies of one layer, and fits a probe to each."""
        if job.rule in ("demonstrations", "train"):
            return Cost(3 * 3600, 32 * GB, 4 * GB)
        if job.rule == "film":
            return Cost(START_SECONDS + 60 / self._cores, PROCESS_MEMORY + self._cores * WORKER_MEMORY, 5e6)
        seconds, memory = float(START_SECONDS / 2), 0.0
        for source in (self._jobs[path] for path in job.inputs):
            if source.subject and (queries := self.of(source).queries):
                model = _Model.of(source.subject)
                layers = _layers(source.arguments.get("captures") or [source.arguments["capture"]], model)
                seconds += layers * (2 * queries + 30 * model.width) * model.width**2 / (CORE_FLOPS / 10 * self._cores)
                memory = max(memory, 4 * 4 * queries * model.width + 8 * 8 * model.width**2)
        return Cost(seconds, PROCESS_MEMORY + memory)

    def _queries(self, model: _Model, world: World | None, episodes: int) -> int:
        return episodes * (-(-world.step_limit // model.chunk) if world else IMPORTED_QUERIES)

    def _query_seconds(self, model: _Model) -> float:
        work = model.weights * TOKENS * model.frames  # two bytes a weight, and two operations
        return 0.001 + work / (GPU_FLOPS if self._gpu else CORE_FLOPS * self._cores)


def _layers(captures: Sequence[Capture], model: _Model) -> int:
    return sum(len(capture.layers) if capture.layers else model.layers for capture in captures)


def _episode_limits(job: Job) -> list[int]:
    """The most steps of each episode that the job may run."""
    given: Any = job.arguments
    limit = given["setup"].world.step_limit
    if job.rule == "rollout":
        return [trial.horizon or limit for trial in given["trials"]]
    if "share" in given:
        return [given["design"].steps] * (ARMS * given["design"].episodes // given["share"][1])
    if "unedited" in given:
        arms = 3 + 2 * given["random_arms"]
        return [
            limit
            for name, trials in given["unedited"].items()
            for _ in range(len(trials) * (arms + (name in given["goal_prompts"])))
        ]
    return []
