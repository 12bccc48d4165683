"""The files of an OpenVLA-OFT checkpoint, read without loading any weights."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlascope.errors import CheckpointError
from vlascope.policies.catalogue import read_json, require
from vlascope.policies.protocol import Adapter, DType
from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import View

CAMERAS = {"agentview": "agentview_image", "wrist": "robot0_eye_in_hand_image"}
TOWERS = {"vision_dino": "featurizer", "vision_siglip": "fused_featurizer"}
CHUNK = 8  # actions that OFT gives for one query
RENDER_SCALE = 256 / 224  # the protocol renders larger than the towers read, then resizes
_TOWER_DEPTHS = {"vit_large_patch14_reg4_dinov2.lvd142m": 24, "vit_so400m_patch14_siglip_224": 27}
_LLAMA_DEPTH = 32


@dataclass(frozen=True)
class OpenVLACheckpoint:
    folder: Path

    def __post_init__(self) -> None:
        if tuple(self.config.get("timm_model_ids", ())) != tuple(_TOWER_DEPTHS):
            raise CheckpointError(f"{self.folder} must have the vision towers {' and '.join(_TOWER_DEPTHS)}.")
        for name in ("tokenizer.json", "tokenizer_config.json", "preprocessor_config.json"):
            require(self.folder / name)
        for path in (*self.shards, self.head_file("action_head"), self.head_file("proprio_projector")):
            require(path)

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        return read_json(self.folder / "config.json")

    @functools.cached_property
    def statistics(self) -> dict[str, Any]:
        """By world. A fine-tune's own file replaces the statistics that its config inherited."""
        own = self.folder / "dataset_statistics.json"
        by_dataset = read_json(own) if own.is_file() else self.config.get("norm_stats")
        if not by_dataset:
            raise CheckpointError(f"{self.folder} has no action statistics. It needs its dataset_statistics.json.")
        return {name.removesuffix("_no_noops"): by_dataset[name] for name in sorted(by_dataset, reverse=True)}

    @property
    def shards(self) -> list[Path]:
        index = self.folder / "model.safetensors.index.json"
        names = read_json(index)["weight_map"].values() if index.is_file() else ["model.safetensors"]
        return [self.folder / name for name in sorted(set(names))]

    def head_file(self, part: str) -> Path:
        found = sorted(self.folder.glob(f"{part}--*checkpoint.pt"))
        if len(found) != 1:
            raise CheckpointError(f"{self.folder} must hold one {part}--*checkpoint.pt, but holds {len(found)}.")
        return found[0]

    @property
    def worlds(self) -> tuple[str, ...]:
        return tuple(sorted(self.statistics))

    @property
    def view(self) -> View:
        size = round(self.config["image_sizes"][0] * RENDER_SCALE)
        return View(tuple(CAMERAS.values()), size, self.config.get("render_quality", "reference"))

    @property
    def streams(self) -> Mapping[str, Stream]:
        streams = {}
        for name, depth, overrides in zip(TOWERS, _TOWER_DEPTHS.values(), tower_overrides(self.config), strict=True):
            # A tower's last block is stored but never run.
            streams[name] = Stream(overrides.get("depth", depth) - 1, {"prefill": ("all", "image", *CAMERAS)})
        groups = ("all", "image", *CAMERAS, "state", "prompt", "instruction", "last", "action")
        depth = self.config["text_config"].get("num_hidden_layers", _LLAMA_DEPTH)
        return streams | {"backbone": Stream(depth, {"prefill": groups})}

    def load(self, world: str, device: str, dtype: DType) -> Adapter:
        from vlascope.policies.openvla.oft import OFTAdapter

        return OFTAdapter(self, world, device, dtype)


def tower_overrides(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Arguments for `timm.create_model` that only a checkpoint with smaller towers has."""
    return config.get("timm_model_kwargs", [{}, {}])
