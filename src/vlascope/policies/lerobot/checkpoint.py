"""The files of a pi0, pi0.5 or SmolVLA checkpoint as LeRobot saves it, read without LeRobot."""

from collections.abc import Callable, Mapping
from typing import Any

import safetensors

from vlascope.errors import CheckpointError
from vlascope.policies.inputs import LIBERO_CAMERAS, STATE, camera_group
from vlascope.policies.protocol import Adapter
from vlascope.policies.sources import Source
from vlascope.policies.spec import DType, PolicySpec
from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import View

IMAGES = "observation.images."
# What the released LIBERO fine-tunes call the simulator's two cameras, and the slots that they leave empty.
_LIBERO_SLOTS = {
    **dict.fromkeys(("image", "camera1", "base_0_rgb"), LIBERO_CAMERAS["agentview"]),
    **dict.fromkeys(("image2", "camera2", "wrist_image", "left_wrist_0_rgb"), LIBERO_CAMERAS["wrist"]),
}
_SPARE_SLOTS = ("empty_camera", "camera3", "right_wrist_0_rgb")
_UNSUPPORTED = ("add_image_special_tokens", "rtc_config", "use_visual_memory", "use_proprioceptive_memory")
_PI_DEPTHS = {"vision": 27, "backbone": 18, "expert": 18}
_SMOLVLM_VISION_DEPTH = 12


class LeRobotCheckpoint:
    acts = True
    environment = "lerobot"
    worlds: tuple[str, ...] = ()

    def __init__(self, spec: PolicySpec, source: Source, locate: Callable[[str], Source]) -> None:
        spec.allow("actions_per_query", "render_size", "processors", "tokenizer")
        self.spec, self.source = spec, source
        config = source.read_json("config.json")
        self.kind: str = config["type"]
        self.shards = source.shards()
        # A base model has no statistics of this robot, so it borrows a fine-tune's inputs and their scaling.
        self.processors = locate(spec.processors) if spec.processors else source
        inputs = self.processors.read_json("config.json")
        if inputs.get("type") != self.kind:
            raise CheckpointError(f"{spec.name} is {self.kind}, so it cannot use the processors of {spec.processors}.")
        self.state_size = _statistics_size(self.processors, "policy_preprocessor.json", "normalizer_processor", STATE)
        _statistics_size(self.processors, "policy_postprocessor.json", "unnormalizer_processor", "action")
        # From 0.7 on LeRobot saves the tokenizer, which earlier checkpoints only name.
        tokenising = _step(self.processors, "policy_preprocessor.json", "tokenizer_processor")
        saved = None if spec.tokenizer else tokenising.get("artifacts", {}).get("tokenizer_name")
        named = spec.tokenizer or config.get("vlm_model_name") or (not saved and tokenising["config"]["tokenizer_name"])
        self.backbone = locate(named) if named else self.processors  # SmolVLA reads its sizes from there
        self.tokenizer = self.processors.path(f"{saved}/tokenizer.json").parent if saved else self.backbone.folder
        self.sources: tuple[Source, ...] = tuple(dict.fromkeys([source, self.processors, self.backbone]))

        if used := [setting for setting in _UNSUPPORTED if config.get(setting)]:
            raise CheckpointError(f"{spec.name} uses {' and '.join(used)}, which vlascope does not support.")
        self.actions_per_query = config["n_action_steps"] if spec.actions_per_query is None else spec.actions_per_query
        if not 1 <= self.actions_per_query <= config["chunk_size"]:
            raise CheckpointError(f"actions_per_query must be between 1 and {config['chunk_size']} for {spec.name}.")
        self.dtype: DType = config.get("dtype") or "bfloat16"
        self.cameras, size = self._cameras(inputs["input_features"])
        self.view = View(tuple(self.cameras.values()), spec.render_size or size)
        self.phases = tuple(
            f"denoise{step}" for step in range(config.get("num_steps") or config["num_inference_steps"])
        )
        self.streams: Mapping[str, Stream] = self._streams(config)

    def load(self, statistics: str | None, device: str, dtype: DType) -> Adapter:  # noqa: ARG002 (it has one set)
        try:
            from vlascope.policies.lerobot.adapter import LeRobotAdapter
        except ModuleNotFoundError as error:
            raise CheckpointError(
                f"{self.spec.name} needs LeRobot ({error}). Run `make env-lerobot`, and use the Python that it makes."
            ) from error
        return LeRobotAdapter(self, device, dtype)

    def _cameras(self, features: Mapping[str, Any]) -> tuple[dict[str, str], int]:
        """The observation for each filled slot, in the order of the prefix, and the size that they were trained at."""
        shapes = {
            name.removeprefix(IMAGES): each["shape"] for name, each in features.items() if each["type"] == "VISUAL"
        }
        steps = self.processors.read_json("policy_preprocessor.json")["steps"]
        renames = [pair for step in steps for pair in step.get("config", {}).get("rename_map", {}).items()]
        # Where training renamed its data set's cameras, that says which camera a slot holds, and which slots are used.
        trained_on = {
            new.removeprefix(IMAGES): old.removeprefix(IMAGES) for old, new in renames if new.startswith(IMAGES)
        }
        trained_on = {slot: trained_on[slot] for slot in shapes if slot in trained_on}
        trained_on = trained_on or {slot: slot for slot in shapes if not slot.startswith(_SPARE_SLOTS)}
        usual = {slot: _LIBERO_SLOTS.get(name, IMAGES + name) for slot, name in trained_on.items()}
        chosen = self.spec.cameras_for(usual, [slot for slot in shapes if slot not in usual])
        if not chosen:
            raise CheckpointError(f"{self.spec.name} lists no camera among its input_features.")
        cameras = {slot: chosen[slot] for slot in shapes if slot in chosen}
        self.empty_slots = [slot for slot in shapes if slot not in chosen]
        return cameras, shapes[next(iter(cameras))][1]  # a side, whether the channels come first or last

    def _streams(self, config: Mapping[str, Any]) -> dict[str, Stream]:
        depths = _PI_DEPTHS
        if self.kind == "smolvla":
            vlm = self.backbone.read_json("config.json")
            whole = vlm["text_config"]["num_hidden_layers"]
            backbone = min(config["num_vlm_layers"], whole) if config["num_vlm_layers"] > 0 else whole
            depths = {
                "vision": vlm["vision_config"].get("num_hidden_layers", _SMOLVLM_VISION_DEPTH),
                "backbone": backbone,
                "expert": config["num_expert_layers"] if config["num_expert_layers"] > 0 else backbone,
            }
        images = ("image", *map(camera_group, self.view.cameras))
        prefix = ("all", *images, "prompt", "instruction", "last", *(["state"] if self.kind == "smolvla" else []))
        suffix = ("action", "all", *(["state"] if self.kind == "pi0" else []))
        # The expert's last block reads the input of this backbone block, and nothing later.
        last_read = (depths["expert"] - 1) * (depths["backbone"] // depths["expert"])
        return {
            "vision": Stream(depths["vision"], {"prefill": (*images, "all")}),
            "backbone": Stream(
                depths["backbone"],
                {"prefill": prefix},
                dict.fromkeys(range(last_read, depths["backbone"]), prefix),
                "the expert reads only the keys and values that blocks compute from their inputs",
            ),
            "expert": Stream(
                depths["expert"],
                dict.fromkeys(self.phases, suffix),
                {depths["expert"] - 1: ("state",)},
                "after the last block, only the action tokens are used",
            ),
        }


def _step(source: Source, pipeline: str, name: str) -> dict[str, Any]:
    for step in source.read_json(pipeline)["steps"]:
        if step.get("registry_name") == name:
            return step
    raise CheckpointError(f"The {pipeline} of {source.name} has no {name} step.")


def _statistics_size(source: Source, pipeline: str, name: str, feature: str) -> int:
    """LeRobot passes a feature through unscaled, and says nothing, when it has no statistics."""
    step = _step(source, pipeline, name)
    if "state_file" in step and feature in step["config"]["features"]:
        with safetensors.safe_open(source.path(step["state_file"]), "np") as saved:
            for moment in ("mean", "q01", "min"):
                if f"{feature}.{moment}" in saved.keys():  # noqa: SIM118 (not a mapping)
                    return saved.get_slice(f"{feature}.{moment}").get_shape()[-1]
    raise CheckpointError(
        f"{source.name} has no statistics for {feature}. To replay a base model, name a fine-tune of the same family "
        "in the checkpoint's `processors` setting."
    )
