"""Labels of a user's own. They are computed from the records when a study reads them, so they cost no replay."""

from dataclasses import dataclass

import numpy as np

from vlascope.errors import DataError
from vlascope.functions import NamedFunction
from vlascope.store.records import Record


@dataclass(frozen=True)
class OwnLabel:
    name: str
    function: NamedFunction
    states: tuple[str, ...] | None

    def at_queries(self, record: Record) -> np.ndarray:
        values, who = np.asarray(self.function(record)), f"{self.function.path}, for the label {self.name},"
        if values.shape not in ((record.steps,), (record.steps + 1,)):
            raise DataError(
                f"{who} gave the shape {values.shape} for an episode of {record.steps} steps. It must give one value "
                "for each row of `record.actions`, or of the sensors."
            )
        if self.states:
            if unknown := set(values.astype(str).tolist()) - set(self.states):
                raise DataError(f"{who} gave {min(unknown)!r}, which is not among its `states`.")
            return values.astype(str)[record.query_steps]
        if values.dtype.kind not in "biuf" or np.isinf(values).any():
            raise DataError(f"{who} must give finite numbers or NaN. For names, list its `states` in config.")
        return values.astype(float)[record.query_steps]
