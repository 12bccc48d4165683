"""Builds LeRobot's policy and processors. Its own loaders can return random weights without an error."""

from typing import Any

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from torch import Tensor

from vlascope.errors import CheckpointError
from vlascope.policies import weights
from vlascope.policies.lerobot.checkpoint import LeRobotCheckpoint
from vlascope.policies.spec import DType


def load_network(checkpoint: LeRobotCheckpoint, device: str, dtype: DType) -> Any:
    config, inputs = (
        PreTrainedConfig.from_pretrained(each.folder) for each in (checkpoint.source, checkpoint.processors)
    )
    config.input_features, config.output_features = inputs.input_features, inputs.output_features
    config.device, config.compile_model = "cpu", False  # a compiled graph would skip the hooks
    if checkpoint.kind == "smolvla":
        config.vlm_model_name, config.load_vlm_weights = str(checkpoint.backbone.folder), False
    else:
        config.dtype, config.gradient_checkpointing = getattr(torch, dtype), False
    policy = get_policy_class(checkpoint.kind)(config)
    if not checkpoint.spec.untrained:
        weights.fill(policy, _tensors(checkpoint, policy), checkpoint.spec.name, device, None)
    if dtype == "bfloat16" and not any(tensor.dtype == torch.bfloat16 for tensor in policy.parameters()):
        raise CheckpointError(f"{checkpoint.spec.name} was saved in float32. Give it `dtype: float32`.")
    # In bfloat16 both families keep some parts in float32: the pi models by a rule, and SmolVLA as it was saved.
    return (policy.float() if dtype == "float32" else policy).to(device).eval().requires_grad_(False)


def load_processors(checkpoint: LeRobotCheckpoint, config: Any, device: str) -> tuple[Any, Any]:
    overrides = {
        "device_processor": {"device": device},
        "rename_observations_processor": {"rename_map": {}},  # the adapter already uses the checkpoint's names
        "tokenizer_processor": {"tokenizer_name": str(checkpoint.tokenizer)},
    }
    return make_pre_post_processors(config, str(checkpoint.processors.folder), preprocessor_overrides=overrides)


def _tensors(checkpoint: LeRobotCheckpoint, policy: Any) -> dict[str, Tensor]:
    tensors, built = weights.read_tensors(checkpoint.shards), policy.state_dict()
    if checkpoint.kind != "smolvla":
        fixed = policy._fix_pytorch_state_dict_keys(tensors, policy.config)
        tensors = {"model." + name.removeprefix("model."): tensor for name, tensor in fixed.items()}
        tensors = {name: tensor.to(built[name].dtype) if name in built else tensor for name, tensor in tensors.items()}
    # Tied tensors are saved under one of their names.
    saved = {built[name].data_ptr(): tensor for name, tensor in tensors.items() if name in built}
    tied = {name: saved[tensor.data_ptr()] for name, tensor in built.items() if tensor.data_ptr() in saved}
    return tied | tensors
