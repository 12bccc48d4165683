"""The unsteered episodes that an intervention starts from."""

import copy
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.folds import role_of
from vlascope.analysis.steps import layer_matrix
from vlascope.engine.queries import recorded_queries, step_coordinates
from vlascope.policies.protocol import Prompt, Query
from vlascope.store.activations import open_activations
from vlascope.store.episodes import EpisodeStore
from vlascope.studies.readings import Reading
from vlascope.taps.sites import Capture, Site
from vlascope.worlds.protocol import View, World, stored_view


class Recorded:
    """`steps` has a row for each query, in the datasets' order: its labels, its `role`, and each action measure."""

    def __init__(
        self, world: World, episodes: Sequence[str], readings: Sequence[Reading], view: View, store: EpisodeStore
    ) -> None:
        self.world, self._episodes, self._view, self._store = world, episodes, view, store
        self._paths = {each.capture.name: each.path for each in readings}
        self._actions, parts, labels = [], [], {label for each in readings for label in each.labels}
        for number, record in enumerate(map(store.read, episodes)):
            chunks = np.split(record.actions, record.query_steps[1:])
            measures = {name: [measure(chunk).mean() for chunk in chunks] for name, measure in world.measures.items()}
            own = {"query": range(len(chunks)), "role": role_of(record.key), "prompt": record.prompt["text"]}
            own |= {label.name: label.at_queries(record) for label in sorted(labels, key=lambda label: label.name)}
            parts.append(pd.DataFrame(step_coordinates(number, record) | measures | own))
            self._actions.append(record.actions)
        self.steps = pd.concat(parts, ignore_index=True)
        self.fit = self.steps[self.steps["role"] == "fit"]
        self.activations = functools.lru_cache(4)(self._activations)

    @functools.cached_property
    def actions(self) -> np.ndarray:
        return np.concatenate([self._actions[number] for number in self.fit["episode"].unique()])

    def dataset(self, site: Site) -> xr.Dataset:
        return open_activations(self._paths[Capture(site.stream, site.tokens, site.phase).name]).sel(layer=site.layer)

    def _activations(self, site: Site) -> np.ndarray:
        return layer_matrix(self.dataset(site), self.steps)

    def queries(self, steps: pd.DataFrame, reread: bool = False) -> list[Query]:
        """As they were asked. With `reread` each has its recorded reply, so an edit changes chances and no action."""
        found = {}
        for number, rows in steps.groupby("episode"):
            prompt = Prompt(rows["prompt"].iloc[0])
            asked = recorded_queries(
                self._store, self._episodes[number], stored_view(self._view, self.world), prompt, self._view.memory
            )
            for index, query in rows["query"].items():
                # Copies, or a few frames would keep their whole episodes in memory.
                own = copy.deepcopy(asked[query])
                found[index] = own if reread else dataclasses.replace(own, reply=None)
        return [found[index] for index in steps.index]

    def with_means(self, queries: Sequence[Query], steps: pd.DataFrame) -> list[Query]:
        """With each edit's site's mean at the query before, for feedback from a read-out."""
        earlier = [self.activations(edit.site)[steps.index - 1] for edit in queries[0].edits]
        return [
            dataclasses.replace(query, history=dataclasses.replace(query.history, means=tuple(means)))
            if query.history.step
            else query
            for query, *means in zip(queries, *earlier, strict=True)
        ]
