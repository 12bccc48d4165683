"""Routes each block's output to the taps that asked for it, and counts every visit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Protocol

from torch import Tensor

from vlascope.errors import TapError
from vlascope.taps.sites import Site

Place = tuple[str, int, str]  # stream, layer and phase
Tape = dict[Hashable, Any]  # what one batch of queries computes when nothing is edited


class Tap(Protocol):
    site: Site

    def __call__(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Take [row, token, hidden] and the site's [row, token] mask; return what the policy goes on with."""
        ...


class Served(Exception):
    """Ends a pass that was only for reading, once every tap has been visited."""


class Hooks:
    """Serves one batch of queries. An adapter calls it after every block. At one place, editors go before readers."""

    def __init__(
        self,
        readers: Iterable[Tap] = (),
        editors: Iterable[Tap] = (),
        tape: Tape | None = None,
        frames_tape: Tape | None = None,
        only_reads: bool = False,
        steady: bool = False,
    ) -> None:
        """A `frames_tape` holds what no prompt can change, so it serves the same frames under other prompts."""
        self._frames_tape, self._only_reads = frames_tape, only_reads
        self.steady = steady  # many batches will have this one's shape
        self._tape, self._editors = tape, [*editors]
        self._taps: dict[Place, list[Tap]] = defaultdict(list)
        for tap in (*self._editors, *readers):
            self._taps[_place(tap.site)].append(tap)
        self._edited_places = {_place(tap.site) for tap in self._editors}
        self._visits: Counter[Place] = Counter()
        self._edited = False

    def __call__(self, stream: str, layer: int, phase: str, hidden: Tensor, masks: Mapping[str, Tensor]) -> Tensor:
        place = stream, layer, phase
        if place in self._taps:
            self._visits[place] += 1
            if place in self._edited_places:
                hidden, self._edited = hidden.clone(), True  # editors work in place, and the tape may hold this
            for tap in self._taps[place]:
                hidden = tap(hidden, masks[tap.site.tokens])
            if self._only_reads and len(self._visits) == len(self._taps):
                raise Served
        return hidden

    def wants(self, stream: str, layer: int | None = None, phase: str | None = None) -> bool:
        return any(
            place[0] == stream and layer in (None, place[1]) and phase in (None, place[2]) for place in self._taps
        )

    def groups_at(self, stream: str, layer: int, phase: str) -> set[str]:
        return {tap.site.tokens for tap in self._taps.get((stream, layer, phase), ())}

    def check(self) -> None:
        for place, taps in self._taps.items():
            if self._visits[place] != 1:
                raise TapError(f"The hook at {taps[0].site} fired {self._visits[place]} times in one query, not once.")

    def remember[Value](
        self, key: Hashable, compute: Callable[[], Value], out_of_reach: bool = False, of_frames: bool = False
    ) -> Value:
        """Take a result from the tape if no edit has acted yet, or if it is `out_of_reach` of those that have."""
        tape = self.tape_for(of_frames)
        if tape is None or (self._edited and not out_of_reach):
            return compute()
        if key not in tape:
            tape[key] = compute()
        return tape[key]

    def tape_for(self, of_frames: bool) -> Tape | None:
        return self._frames_tape if of_frames and self._tape is None else self._tape

    def untouched_tokens(self, stream: str, phase: str, masks: Mapping[str, Tensor]) -> int:
        """Asked as a causal pass begins: how many leading tokens no edit can reach, and the tape could stand in for."""
        groups = {tap.site.tokens for tap in self._editors if (tap.site.stream, tap.site.phase) == (stream, phase)}
        if self._tape is None or self._edited or not groups:
            return 0
        return min(int(masks[group].any(dim=0).int().argmax()) for group in groups)


def _place(site: Site) -> Place:
    return site.stream, site.layer, site.phase
