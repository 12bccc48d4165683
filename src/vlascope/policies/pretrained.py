"""Strict loading of a vision-language model that transformers holds."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from vlascope.policies import weights
from vlascope.policies.sources import Source
from vlascope.policies.spec import PolicySpec


def load_pretrained(source: Source, spec: PolicySpec, dtype: torch.dtype) -> Any:
    if spec.untrained:
        model = AutoModelForImageTextToText.from_config(AutoConfig.from_pretrained(source.folder), dtype=dtype)
    else:
        weights.read_tensors(source.shards())  # names a missing or damaged file; it only maps the rest
        # transformers renames the published keys, and would fill those that it misses with random numbers.
        model, report = AutoModelForImageTextToText.from_pretrained(
            source.folder, dtype=dtype, use_safetensors=True, output_loading_info=True, ignore_mismatched_sizes=True
        )
        misshapen = [name for name, *_ in report["mismatched_keys"]]
        weights.require_fit(spec.name, report["missing_keys"], report["unexpected_keys"], misshapen)
    return model.eval().requires_grad_(False)
