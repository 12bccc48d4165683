"""The same frames under their own instruction and under others, and a probe's scores on them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from vlascope.analysis.contrastive import Swap, fit_l1
from vlascope.analysis.folds import inner_folds
from vlascope.analysis.steps import layer_matrix
from vlascope.errors import TooFewEpisodesError
from vlascope.studies.progress.arms import OTHER_TASK, PARAPHRASE
from vlascope.studies.progress.splits import KEY, episode_r2, require_variation, starting_value, steps_with_roles
from vlascope.taps.edits import ReadOut

COLLAPSE = "collapse"


class Pairs:
    """The steps that have another task's instruction too, and their activations under each kind of prompt."""

    def __init__(self, own: xr.Dataset, prompted: Mapping[str, xr.Dataset], target: str, device: str) -> None:
        if not {OTHER_TASK, PARAPHRASE} <= prompted.keys():
            raise TooFewEpisodesError("Level 2 needs four instructions, to hold out pairs, and a paraphrase of each.")
        self.target, self.device, self._datasets = target, device, {"own": own, **prompted}
        steps = steps_with_roles(own, target).reset_index(names="own")
        for kind, dataset in prompted.items():
            places = steps_with_roles(dataset).reset_index(names=kind)[[*KEY, "t", kind]]
            steps = steps.merge(places, how="inner" if kind == OTHER_TASK else "left", on=[*KEY, "t"])
        self.by_role = {role: steps[steps["role"] == role] for role in ("fit", "pick", "test")}
        if min(rows["start"].nunique() for rows in self.by_role.values()) < 2:
            raise TooFewEpisodesError("Too few successful episodes have an instruction to swap for, or a held-out one.")
        require_variation(self.by_role["fit"], target)
        self.start = starting_value(self.by_role["fit"], target)
        self.layers: list[int] = own["layer"].to_numpy().tolist()

    def activations(
        self, layer: int, role: str, beside: Callable[[str], np.ndarray | None] = lambda _: None
    ) -> dict[str, np.ndarray]:
        """By kind of prompt, for the kinds that all of this role's steps have."""
        steps = self.by_role[role]
        return {
            kind: layer_matrix(dataset.sel(layer=layer), pd.DataFrame(index=steps[kind].astype(int)), beside(kind))
            for kind, dataset in self._datasets.items()
            if steps[kind].notna().all()
        }

    def gap(self, role: str) -> np.ndarray:
        return self.start - self.by_role[role][self.target].to_numpy(float)

    def fit(self, activations: Mapping[str, np.ndarray], loss_weights: Sequence[float]) -> list[ReadOut]:
        steps, swap = self.by_role["fit"], Swap(activations[OTHER_TASK], self.gap("fit"))
        return fit_l1(
            activations["own"],
            steps[self.target].to_numpy(float),
            inner_folds(steps["start"]),
            swap,
            loss_weights,
            self.device,
        )

    def scores(self, read_out: ReadOut, activations: Mapping[str, np.ndarray], role: str) -> pd.DataFrame:
        """By episode: R², and for each kind of prompt the read-out's change as a share of the gap."""
        steps, gap, own = self.by_role[role], self.gap(role), read_out(activations["own"])
        products = {kind: (read_out(values) - own) * gap for kind, values in activations.items() if kind != "own"}
        products[COLLAPSE] = (self.by_role["fit"][self.target].mean() - own) * gap
        sums = steps[KEY].assign(squares=gap**2, **products).groupby(KEY).sum()
        return sums[[*products]].div(sums["squares"], axis=0).fillna(0).assign(r2=episode_r2(steps, self.target, own))
