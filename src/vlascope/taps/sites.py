"""Places in a policy. Nothing here needs PyTorch, so config is checked against it before any job."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vlascope.errors import TapError

USUAL = "usual"  # stands for the token group that a family is usually read at


@dataclass(frozen=True)
class Site:
    """The output of one block, at some tokens, in one pass. A query reaches each site exactly once."""

    stream: str
    layer: int  # counted from 0
    tokens: str
    phase: str = "prefill"

    def __str__(self) -> str:
        return f"{self.stream} layer {self.layer}, {self.tokens} tokens, {self.phase}"


@dataclass(frozen=True)
class Stream:
    """A stack of blocks around one residual stream."""

    layers: int
    tokens: Mapping[str, tuple[str, ...]]  # the token groups of each phase, the usual one first
    dead: Mapping[int, tuple[str, ...]] = field(default_factory=dict)  # by layer, the groups that no action depends on
    why_dead: str = ""


@dataclass(frozen=True)
class Capture:
    """The sites that fill one activation dataset."""

    stream: str = "backbone"
    """One of [the family's](checkpoints.md#sites)."""
    tokens: str = USUAL
    """A token group. `usual` is the family's first."""
    phase: str = "prefill"
    """A pass of the policy."""
    layers: tuple[int, ...] | None = None
    """Counted from 0. All when left out."""

    @property
    def name(self) -> str:
        return f"{self.stream}.{self.tokens}.{self.phase}"

    def sites(self, streams: Mapping[str, Stream]) -> list[Site]:
        groups = _stream(self.stream, streams).tokens.get(self.phase)
        tokens = groups[0] if groups and self.tokens == USUAL else self.tokens
        every_layer = range(_stream(self.stream, streams).layers)
        layers = every_layer if self.layers is None else sorted(set(self.layers))
        if not layers:
            raise TapError(f"{self.name} lists no layers. Leave `layers` out to take them all.")
        sites = [Site(self.stream, layer, tokens, self.phase) for layer in layers]
        for site in sites:
            check_site(site, streams)
        return sites


def check_site(site: Site, streams: Mapping[str, Stream]) -> None:
    stream = _stream(site.stream, streams)
    if not 0 <= site.layer < stream.layers:
        raise TapError(f"The {site.stream} has no layer {site.layer}. It has layers 0 to {stream.layers - 1}.")
    if site.phase not in stream.tokens:
        raise TapError(f"The {site.stream} has no phase {site.phase!r}. It has: {', '.join(stream.tokens)}.")
    if site.tokens not in stream.tokens[site.phase]:
        groups = ", ".join(stream.tokens[site.phase])
        raise TapError(f"The {site.stream} has no token group {site.tokens!r} in {site.phase}. It has: {groups}.")


def reaches_action(site: Site, streams: Mapping[str, Stream]) -> bool:
    return site.tokens not in streams[site.stream].dead.get(site.layer, ())


def writes_verbs(streams: Mapping[str, Stream]) -> bool:
    """Whether the policy states a verb, and decides on a click, before each action."""
    return "backbone" in streams and {"verb", "click"} <= streams["backbone"].tokens.keys()


def check_editable(site: Site, streams: Mapping[str, Stream]) -> None:
    check_site(site, streams)
    if not reaches_action(site, streams):
        raise TapError(f"An edit at {site} cannot affect the action: {streams[site.stream].why_dead}.")


def _stream(name: str, streams: Mapping[str, Stream]) -> Stream:
    if name not in streams:
        raise TapError(f"The policy has no stream {name!r}. It has: {', '.join(streams)}.")
    return streams[name]
