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
        tokenizer = _step(self.processors, "policy_preprocessor.json", "tokenizer_processor")["config"]
        # SmolVLA reads its backbone's sizes from there too.
        self.tokenizer = locate(spec.tokenizer or config.get("vlm_model_name") or tokenizer["tokenizer_name"])
        self.sources: tuple[Source, ...] = tuple(dict.fromkeys([source, self.processors, self.tokenizer]))

        if config.get("add_image_special_tokens") or config.get("rtc_config"):
            raise CheckpointError(f"{spec.name} uses add_image_special_tokens or rtc_config, which are not supported.")
        self.actions_per_query = config["n_action_steps"] if spec.actions_per_query is None else spec.actions_per_query
        if not 1 <= self.actions_per_query <= config["chunk_size"]:
            raise CheckpointError(f"actions_per_query must be between 1 and {config['chunk_size']} for {spec.name}.")
        self.dtype: DType = config.get("dtype") or "bfloat16"
        shapes = {
            name.removeprefix(IMAGES): feature["shape"]
            for name, feature in inputs["input_features"].items()
            if feature["type"] == "VISUAL"
        }
        spare = [slot for slot in shapes if slot.startswith(_SPARE_SLOTS)]
        usual = {slot: _LIBERO_SLOTS.get(slot, IMAGES + slot) for slot in shapes if slot not in spare}
        chosen = spec.cameras_for(usual, spare)
        self.cameras = {slot: chosen[slot] for slot in shapes if slot in chosen}  # in the order of the prefix
        self.view = View(tuple(self.cameras.values()), spec.render_size or shapes[next(iter(self.cameras))][-1])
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

    def _streams(self, config: Mapping[str, Any]) -> dict[str, Stream]:
        depths = _PI_DEPTHS
        if self.kind == "smolvla":
            vlm = self.tokenizer.read_json("config.json")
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
        return {
            "vision": Stream(depths["vision"], {"prefill": (*images, "all")}),
            "backbone": Stream(depths["backbone"], {"prefill": prefix}),
            "expert": Stream(depths["expert"], dict.fromkeys(self.phases, suffix)),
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
