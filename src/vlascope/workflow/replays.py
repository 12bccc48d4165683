"""Plans where an experiment's activations come from: its own rollouts, another policy's, a data set, or the user."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from vlascope.digests import digest
from vlascope.engine.machine import Machine
from vlascope.engine.trials import Trial
from vlascope.errors import ConfigError
from vlascope.importers.dataset import Dataset
from vlascope.policies.protocol import Prompt
from vlascope.store.shelf import Shelf
from vlascope.studies.readings import Reading
from vlascope.taps.sites import Capture
from vlascope.workflow import paths
from vlascope.workflow.blocks import Blocks
from vlascope.workflow.experiments import ResolvedExperiment
from vlascope.workflow.fingerprints import code_digest, path_digest
from vlascope.workflow.jobs import Job, Jobs, at
from vlascope.workflow.subjects import FoundPolicy
from vlascope.worlds.protocol import View, stored_view

_IMPORTERS = {"libero_hdf5": "main", "lerobot": "lerobot"}  # and the environment that each runs in


class Replays:
    """Call `want` for every study before `readings` for any, so that one replay serves all that share its episodes."""

    def __init__(self, jobs: Jobs, blocks: Blocks, experiment: ResolvedExperiment, machine: Machine) -> None:
        self._jobs, self._blocks, self._experiment, self._machine = jobs, blocks, experiment, machine
        self._shelf = Shelf(paths.SHELF, code_digest("vlascope.engine.replay"), experiment.name)
        self._wanted: dict[tuple[str, int], list[Capture]] = defaultdict(list)

    def want(self, policy: FoundPolicy | None, episodes: int, captures: Sequence[Capture]) -> None:
        if policy:
            self._wanted[policy.label, episodes] += map(policy.checked, captures)
        if stage := self._experiment.stage:
            self._blocks.want(stage, stage.sample.trials("original", episodes), keep_frames=policy is stage.actor)

    def readings(
        self, policy: FoundPolicy | None, episodes: int, captures: Sequence[Capture], labels: Collection[str] = ()
    ) -> tuple[list[Reading], list[Job]]:
        """The datasets of these captures, with the user's own among these labels, and the jobs that make them."""
        experiment = self._experiment
        label = policy.label if policy and policy is not experiment.policy else experiment.caption.policy
        if policy is None or experiment.settings.source.activations:
            path = self._source_path()
            return [Reading(label, captures[0], path, path_digest(path, paths.FILE_DIGESTS))], []
        job = self._extraction(policy, episodes)
        checked = [*dict.fromkeys(map(policy.checked, captures))]
        if len({capture.name for capture in checked}) < len(checked):
            raise ConfigError("A study lists one capture twice. Give it once, with all of its layers.")
        own = tuple(each for each in experiment.labels if each.name in labels)
        return [
            Reading(label, capture, job.output / f"{capture.name}.zarr", "", own, paths.STORE) for capture in checked
        ], [job]

    def view(self, policy: FoundPolicy | None) -> View | None:
        """What the store files that policy's frames under."""
        stage = self._experiment.stage
        return (
            stored_view(policy.checkpoint.view, stage.sample.world) if stage and policy and policy.checkpoint else None
        )

    def inputs(self, policy: FoundPolicy, episodes: int) -> Job:
        """What that policy was given. It waits for the extraction, which draws any frames that are missing."""
        pattern, function = (
            at(paths.INPUTS, experiment=self._experiment.name),
            "vlascope.engine.baselines:extract_inputs",
        )
        recorded, after = self._recorded(episodes)[0], [self._extraction(policy, episodes)]
        return self._jobs.add(pattern, function, after, episodes=recorded, view=self.view(policy), store=paths.STORE)

    def others(
        self, name: str, prompts: Mapping[str, Mapping[Trial, Prompt]], like: Reading, after: Sequence[Job] = ()
    ) -> tuple[dict[str, Reading], list[Job]]:
        """By kind, the experiment's policy on these trials under these prompts, at the capture of `like`."""
        policy, stage = self._experiment.policy, self._experiment.stage
        if not (prompts and policy and stage):
            return {}, []
        job = policy.add_job(
            self._jobs,
            at(paths.ACTIVATIONS, experiment=self._experiment.name, prompt=name),
            "vlascope.engine.replay:extract_kinds",
            [*self._blocks.rollouts(stage, [trial for each in prompts.values() for trial in each]), *after],
            subject=policy.subject(stage.sample.world.name),
            world=stage.sample.world,
            kinds={
                kind: [(stage.setup.episode(trial), prompt) for trial, prompt in each.items()]
                for kind, each in prompts.items()
            },
            capture=like.capture,
            store=paths.STORE,
            shelf=self._shelf,
            machine=self._machine,
        )
        return {kind: dataclasses.replace(like, path=job.output / kind / like.path.name) for kind in prompts}, [job]

    def _recorded(self, episodes: int) -> tuple[list[str] | Path, list[Job]]:
        if stage := self._experiment.stage:
            trials = stage.sample.trials("original", episodes)
            return [*map(stage.setup.episode, trials)], self._blocks.rollouts(stage, trials)
        imported = self._import(episodes)
        return imported.output, [imported]

    def _extraction(self, policy: FoundPolicy, episodes: int) -> Job:
        (recorded, inputs), stage = self._recorded(episodes), self._experiment.stage
        return policy.add_job(
            self._jobs,
            at(paths.ACTIVATIONS, experiment=self._experiment.name, prompt="original"),
            "vlascope.engine.replay:extract",
            inputs,
            subject=policy.subject(stage.sample.world.name if stage else None),
            world=stage and stage.sample.world,
            episodes=recorded,
            captures=_merged(self._wanted[policy.label, episodes]),
            store=paths.STORE,
            shelf=self._shelf,
            machine=self._machine,
        )

    def _import(self, episodes: int) -> Job:
        source = self._experiment.settings.source
        kind = next(kind for kind in _IMPORTERS if getattr(source, kind))
        path, module = self._source_path(), f"vlascope.importers.{kind}"
        dataset = Dataset(path, digest(path_digest(path, paths.FILE_DIGESTS), code_digest(module)), source.stride)
        function = f"{module}:import_episodes"
        return self._jobs.add(
            paths.IMPORT, function, [], _IMPORTERS[kind], dataset=dataset, per_task=episodes, store=paths.STORE
        )

    def _source_path(self) -> Path:
        path = Path(self._experiment.settings.source.path or "").expanduser().absolute()
        if not path.exists():
            raise ConfigError(f"experiments.{self._experiment.name}.source: {path} does not exist.")
        return path


def _merged(captures: Sequence[Capture]) -> list[Capture]:
    layers: dict[Capture, set[int]] = defaultdict(set)
    for capture in sorted(captures, key=lambda capture: capture.name):
        layers[dataclasses.replace(capture, layers=None)] |= set(capture.layers or ())
    return [dataclasses.replace(capture, layers=tuple(sorted(each))) for capture, each in layers.items()]
