"""A loaded policy: one family's adapter, with the padding and the checks that all families share."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch

from vlascope.devices import resolve_device
from vlascope.errors import CheckpointError, ConfigError, TapError
from vlascope.policies.catalogue import choose_statistics, find_checkpoint
from vlascope.policies.protocol import Adapter, BatchShape, Checkpoint, Prompt, Query, Response
from vlascope.policies.sources import Locator, download_weights
from vlascope.policies.spec import DType, PolicySpec
from vlascope.taps.editing import edit_taps, landings_of
from vlascope.taps.edits import Edit, History
from vlascope.taps.hooks import Hooks, Served, Tap, Tape
from vlascope.taps.readers import MeanTap, TokenTap
from vlascope.taps.sites import Site, check_editable, check_site, writes_verbs
from vlascope.worlds.protocol import EpisodeKey, Observation


@dataclass(frozen=True)
class Policy:
    checkpoint: Checkpoint
    adapter: Adapter
    device: str
    dtype: DType
    _checked: set[tuple[Site, ...]] = field(default_factory=set, repr=False)

    @classmethod
    def load(cls, checkpoint: Checkpoint, statistics: str | None, device: str, dtype: DType) -> "Policy":
        device = resolve_device(device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # an untrained twin is the same wherever it is built
            return cls(checkpoint, checkpoint.load(statistics, device, dtype), device, dtype)

    @property
    def sites(self) -> list[Site]:
        return [
            Site(name, layer, group, phase)
            for name, stream in self.checkpoint.streams.items()
            for phase, groups in stream.tokens.items()
            for group in groups
            for layer in range(stream.layers)
        ]

    def act(
        self,
        observations: Sequence[Observation],
        prompts: Sequence[str | Prompt],
        keys: Sequence[EpisodeKey] | None = None,
        edits: Sequence[Edit | Sequence[Edit]] | None = None,
        history: Sequence[History] | None = None,
    ) -> np.ndarray:
        """Simulator-ready actions as [row, chunk, action]. Each list has an entry a row; a string is an instruction."""
        self.require_actions()
        return self.respond(as_queries(observations, prompts, keys, edits, history)).actions

    def activations(
        self,
        observations: Sequence[Observation],
        prompts: Sequence[str | Prompt],
        sites: Sequence[Site],
        keys: Sequence[EpisodeKey] | None = None,
    ) -> dict[Site, np.ndarray]:
        """The mean over each site's tokens, as [row, hidden]."""
        return self.capture(as_queries(observations, prompts, keys), sites)

    def act_and_read(
        self, observations: Sequence[Observation], prompts: Sequence[str | Prompt], site: Site, **per_row: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """What `act` gives, and from the same pass the [row, hidden] mean at a site, for a probe or an alarm."""
        self.require_actions()
        actions = self.respond(as_queries(observations, prompts, **per_row), [tap := MeanTap(site)]).actions
        return actions, tap.mean.cpu().numpy()

    def capture(
        self, queries: Sequence[Query], sites: Sequence[Site], shape: BatchShape | None = None
    ) -> dict[Site, np.ndarray]:
        return self.capture_prompts([queries], sites, shape)[0]

    def capture_prompts(
        self, variants: Sequence[Sequence[Query]], sites: Sequence[Site], shape: BatchShape | None = None
    ) -> list[dict[Site, np.ndarray]]:
        """Each variant lists the same observations under prompts of its own. What they share is computed once."""
        steady = shape is not None
        shape = shape or self.shape_for(len(variants[0]), (query.prompt for each in variants for query in each))
        frames_tape, on_device = Tape() if len(variants) > 1 else None, []
        for queries in variants:
            taps = [MeanTap(site) for site in sites]
            # Only a whole pass shows that each hook fires once. Later ones end at the last site.
            only_reads = tuple(sites) in self._checked and not any(query.edits for query in queries)
            with contextlib.suppress(Served):
                self.respond(queries, taps, shape, frames_tape=frames_tape, only_reads=only_reads, steady=steady)
            self._checked.add(tuple(sites))
            on_device.append([tap.mean[: len(queries)] for tap in taps])
        found = [{site: mean.cpu().numpy() for site, mean in zip(sites, means, strict=True)} for means in on_device]
        for queries, means in zip(variants, found, strict=True):
            for site, mean in means.items():
                for row in np.flatnonzero(~np.isfinite(mean).all(axis=1)).tolist():
                    raise TapError(
                        f"The mean at {site} is not finite under the prompt {queries[row].prompt.text!r}. "
                        "Either that prompt has no such tokens, or the activations overflowed."
                    )
        return found

    def donor_tokens(
        self, queries: Sequence[Query], sites: Sequence[Site], rows: int = 16
    ) -> dict[Site, list[np.ndarray]]:
        """For a `Patch`: each query's [token, hidden] at each site."""
        found: dict[Site, list[np.ndarray]] = {site: [] for site in sites}
        for start in range(0, len(queries), rows):
            taps = [TokenTap(site) for site in found]
            self.respond(queries[start : start + rows], taps)
            for tap in taps:
                found[tap.site] += tap.tokens
        return found

    def respond(
        self,
        queries: Sequence[Query],
        taps: Sequence[Tap] = (),
        shape: BatchShape | None = None,
        tape: Tape | None = None,
        **for_hooks: Any,
    ) -> Response:
        """A `tape` may be passed again only with the same queries, whatever their edits, at the same shape."""
        for tap in taps:
            check_site(tap.site, self.checkpoint.streams)
        for site in {edit.site for query in queries for edit in query.edits}:
            self.require_actions()
            check_editable(site, self.checkpoint.streams)
        dictated = any(query.prompt.verb or query.prompt.alternate_clicks for query in queries)
        if dictated and not writes_verbs(self.checkpoint.streams):
            raise CheckpointError(f"{self.checkpoint.spec.name} writes no verb and no click, so neither can be forced.")
        rows, for_hooks = len(queries), {"steady": shape is not None} | for_hooks
        shape = shape or self.shape_for(rows, (query.prompt for query in queries))
        editors = edit_taps([(query.edits, query.history) for query in queries])
        hooks = Hooks(taps, editors, tape, **for_hooks)
        with torch.inference_mode():
            padded = [*queries, *[queries[0]] * (shape.rows - rows)]
            response = self.adapter.respond(padded, shape.prompt_tokens, hooks)
        hooks.check()
        if not np.isfinite(response.actions).all():
            raise CheckpointError(f"{self.checkpoint.spec.name} gave an action that is not finite.")
        landings = landings_of(editors, rows)
        stated = {name: values[:rows] for name, values in response.stated.items()}
        return Response(response.actions[:rows], response.tokens[:rows], response.strays[:rows], landings, stated)

    def prepared(self, query: Query) -> Query:
        """With the work on the CPU done that a GPU would otherwise wait for. Any thread may call it."""
        prepare = getattr(self.adapter, "prepare", None)
        return replace(query, prepared=prepare(query.observation)) if prepare else query

    def require_actions(self) -> None:
        if not self.checkpoint.acts:
            raise CheckpointError(
                f"{self.checkpoint.spec.name} is a bare backbone, so it has no action to give or steer."
            )

    def shape_for(self, rows: int, prompts: Iterable[Prompt]) -> BatchShape:
        return BatchShape(rows, max(map(self.adapter.prompt_length, set(prompts))))


def as_queries(
    observations: Sequence[Observation],
    prompts: Sequence[str | Prompt],
    keys: Sequence[EpisodeKey] | None = None,
    edits: Sequence[Edit | Sequence[Edit]] | None = None,
    history: Sequence[History] | None = None,
) -> list[Query]:
    rows = len(observations)
    if (
        isinstance(prompts, str)
        or not rows
        or {len(each) for each in (prompts, keys, edits, history) if each} != {rows}
    ):
        raise ValueError("Give a list of observations, and one prompt (and key, edit or history) for each.")
    return [
        Query(
            observation,
            Prompt(prompt) if isinstance(prompt, str) else prompt,
            key.seed_for("noise", past.step),
            (own,) if isinstance(own, Edit) else tuple(own),
            past,
        )
        for observation, prompt, key, own, past in zip(
            observations,
            prompts,
            keys or [EpisodeKey(0, 0)] * rows,
            edits or [()] * rows,
            history or [History()] * rows,
            strict=True,
        )
    ]


def load_policy(name_or_folder: str | Path, device: str = "cpu", dtype: DType = "float32", **options: Any) -> Policy:
    """Load a checkpoint by its bundled name, its folder or its name on the hub. `options` are those of `PolicySpec`."""
    if dtype not in get_args(DType):
        raise ConfigError(f"dtype must be one of {', '.join(get_args(DType))}, not {dtype!r}.")
    checkpoint = find_checkpoint(PolicySpec(str(name_or_folder), **options), Locator())
    statistics = choose_statistics(checkpoint, None)
    download_weights(checkpoint.sources[0])
    return Policy.load(checkpoint, statistics, device, dtype)
