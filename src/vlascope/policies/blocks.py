"""Calling transformers' decoder blocks directly."""

import inspect

from transformers import LlamaForCausalLM

# transformers renamed this argument, and a block silently ignores one that it does not know.
CACHE_ARGUMENT = "cache" if "cache" in inspect.signature(LlamaForCausalLM.forward).parameters else "past_key_values"
