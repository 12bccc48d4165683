"""What shape do the policy's states take in its residual stream?"""

from collections.abc import Sequence
from dataclasses import dataclass

from vlascope.errors import UnsupportedError
from vlascope.studies.settings import Episodes, Margin
from vlascope.taps.sites import Capture

_DEFAULT_CAPTURE = Capture()


@dataclass(frozen=True)
class Manifold:
    episodes: Episodes = 20
    label: str = "phase"
    capture: Capture = _DEFAULT_CAPTURE
    layer: int | None = None  # the one that is drawn; three quarters of the way up when left out
    margin: Margin = 0.1

    def drawn_layer(self, captured: Sequence[int]) -> int:
        if self.layer is None:
            return captured[3 * len(captured) // 4]
        if self.layer not in captured:
            raise UnsupportedError(
                f"the manifold's layer {self.layer} is not among the captured layers {list(captured)}"
            )
        return self.layer
