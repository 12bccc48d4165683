"""The files of an OpenVLA or OpenVLA-OFT checkpoint, read without loading any weights."""

import fnmatch
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlascope.errors import CheckpointError, HubError
from vlascope.policies.inputs import LIBERO_CAMERAS
from vlascope.policies.protocol import Adapter
from vlascope.policies.sources import Source
from vlascope.policies.spec import DType, PolicySpec
from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import View

TOWERS = {"vision_dino": "featurizer", "vision_siglip": "fused_featurizer"}
HEADS = ("action_head", "proprio_projector")  # OFT's own files
ACTION = 7  # numbers in an action, and tokens that OpenVLA generates for one
CHUNK = 8  # actions that OFT gives for one query
DECODE_PHASES = tuple(f"decode{step}" for step in range(1, ACTION))
RENDER_SCALE = 256 / 224  # the protocol renders larger than the towers read, then resizes
_TOWER_DEPTHS = {"vit_large_patch14_reg4_dinov2.lvd142m": 24, "vit_so400m_patch14_siglip_224": 27}
_LLAMA_DEPTH = 32


class OpenVLACheckpoint:
    acts = True
    environment = "main"

    def __init__(self, spec: PolicySpec, source: Source, _locate: object) -> None:
        spec.allow("statistics")
        self.spec, self.source = spec, source
        self.sources: tuple[Source, ...] = (source,)
        self.config = source.read_json("config.json")
        if tuple(self.config.get("timm_model_ids", ())) != tuple(_TOWER_DEPTHS):
            raise CheckpointError(f"{spec.name} must have the vision towers {' and '.join(_TOWER_DEPTHS)}.")
        for name in ("tokenizer.json", "tokenizer_config.json", "preprocessor_config.json"):
            source.path(name)
        self.shards = source.shards()
        self.heads = _heads(source)
        self.actions_per_query = CHUNK if self.heads else 1
        # The two share a config, and OFT's backbone would decode tokens that mean nothing.
        if not self.heads and re.search(r"(?<![a-z])oft(?![a-z])", Path(source.name).name.lower()):
            raise (HubError if source.unreachable else CheckpointError)(
                f"{spec.name} is named as an OFT checkpoint, but lacks action_head--*checkpoint.pt and "
                "proprio_projector--*checkpoint.pt. Copy them too, or rename the folder if it is plain OpenVLA."
            )
        self.statistics = _statistics(source, self.config)
        self.worlds = tuple(sorted(self.statistics))
        self.dtype: DType = "float32" if self.config.get("torch_dtype") == "float32" else "bfloat16"
        self.cameras = spec.cameras_for(dict([*LIBERO_CAMERAS.items()][: 2 if self.heads else 1]))
        size = round(self.config["image_sizes"][0] * RENDER_SCALE)
        self.view = View(tuple(self.cameras.values()), size, self.config.get("render_quality", "reference"))
        self.streams: Mapping[str, Stream] = self._streams()

    def load(self, statistics: str | None, device: str, dtype: DType) -> Adapter:
        from vlascope.policies.openvla.autoregressive import OpenVLAAdapter
        from vlascope.policies.openvla.oft import OFTAdapter

        return (OFTAdapter if self.heads else OpenVLAAdapter)(self, self.statistics[str(statistics)], device, dtype)

    def _streams(self) -> dict[str, Stream]:
        streams = {}
        for name, depth, overrides in zip(TOWERS, _TOWER_DEPTHS.values(), tower_overrides(self.config), strict=True):
            # A tower's last block is stored but never run.
            streams[name] = Stream(overrides.get("depth", depth) - 1, {"prefill": ("image", "all", *self.cameras)})
        groups = ("action", "all", "image", *self.cameras, "prompt", "instruction", "last")
        phases: dict[str, tuple[str, ...]] = {"prefill": (*groups, "state") if self.heads else groups}
        phases |= {} if self.heads else dict.fromkeys(DECODE_PHASES, ("action",))
        depth = self.config["text_config"].get("num_hidden_layers", _LLAMA_DEPTH)
        dead = {depth - 1: ("image", *self.cameras, "instruction", "state")}
        why = "after the last block, only the positions that the action is read from are used"
        return streams | {"backbone": Stream(depth, phases, dead, why)}


def tower_overrides(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Arguments for `timm.create_model` that only a checkpoint with smaller towers has."""
    return config.get("timm_model_kwargs", [{}, {}])


def _heads(source: Source) -> dict[str, str]:
    """OFT's files by part; none for plain OpenVLA."""
    extras = fnmatch.filter(source.files, "*--*checkpoint.pt")
    found = {part: fnmatch.filter(extras, f"{part}--*") for part in HEADS}
    for extra in extras:
        if not extra.startswith(HEADS):
            raise CheckpointError(f"{source.name} holds {extra}. OFT with FiLM or a diffusion head is not supported.")
    for part, files in found.items():
        if extras and len(files) != 1:
            raise CheckpointError(f"{source.name} must hold one {part}--*checkpoint.pt, but holds {len(files)}.")
    return {part: files[0] for part, files in found.items() if files}


def _statistics(source: Source, config: Mapping[str, Any]) -> dict[str, Any]:
    """By world. A fine-tune's own file replaces the statistics that its config inherited."""
    own = "dataset_statistics.json"
    by_dataset = source.read_json(own) if own in source.files else config.get("norm_stats")
    if not by_dataset:
        raise CheckpointError(f"{source.name} has no action statistics. It needs its {own}.")
    return {name.removesuffix("_no_noops"): by_dataset[name] for name in sorted(by_dataset, reverse=True)}
