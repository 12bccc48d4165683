"""The files of OpenHA: a Qwen2-VL that answers each frame with a Chain of Action."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlascope.errors import CheckpointError
from vlascope.policies.protocol import Adapter
from vlascope.policies.sources import Source
from vlascope.policies.spec import DType, PolicySpec
from vlascope.taps.sites import Stream
from vlascope.worlds import keyboard
from vlascope.worlds.protocol import View

SETTINGS_KEY, PROMPT_FILE = "openha", "system_prompt.txt"
# Those of upstream's rollout example. A checkpoint's config.json may have its own under SETTINGS_KEY.
RELEASED: Mapping[str, Any] = {
    "system_prompt_sha256": "43e67a41e3550d6cc25162d68bcbc72470dcbad08e4a2fbc57956f012775a15e",
    "history": 15,
    "temperature": 0.8,
    "top_p": 0.99,
    "reply_tokens": 64,
    "render_size": 360,
    "max_pixels": 1024 * 28 * 28,
    "dtype": "bfloat16",
    "trained_on": None,
}
CONTEXT_GROUPS = ("all", "image", "history")


class OpenHACheckpoint:
    acts = True
    environment = "main"
    worlds: tuple[str, ...] = ()

    def __init__(self, spec: PolicySpec, source: Source, _locate: object) -> None:
        spec.allow("system_prompt", "history", "temperature", "render_size", "trained_on")
        self.spec, self.source = spec, source
        self.sources: tuple[Source, ...] = (source,)
        source.shards()
        config = source.read_json("config.json")
        chosen = {name: value for name in RELEASED if (value := getattr(spec, name, None)) is not None}
        self.settings = {**RELEASED, **config.get(SETTINGS_KEY, {}), **chosen}
        self.dtype: DType = self.settings["dtype"]
        self.trained_on: tuple[str, ...] | None = self.settings["trained_on"]
        self.system_prompt = self._read_system_prompt()
        cameras = spec.cameras_for({keyboard.CAMERA: keyboard.CAMERA})
        self.view = View(tuple(cameras.values()), self.settings["render_size"], memory=self.settings["history"])
        layers = config.get("text_config", config)["num_hidden_layers"]
        self.streams: Mapping[str, Stream] = {
            "backbone": Stream(
                layers,
                {"prefill": CONTEXT_GROUPS, "verb": ("last",), "click": ("last",)},
                {layers - 1: CONTEXT_GROUPS},
                "the reply reads these tokens only through the keys and values that were made before this block",
            )
        }

    def load(self, statistics: str | None, device: str, dtype: DType) -> Adapter:  # noqa: ARG002 (it has none)
        from vlascope.policies.openha.adapter import OpenHAAdapter

        return OpenHAAdapter(self, device, dtype)

    def _read_system_prompt(self) -> str:
        remedy = (
            "Set the checkpoint's `system_prompt` to openagents/assets/system_prompt/grounding-coa.txt in a checkout "
            "of github.com/CraftJarvis/OpenHA."
        )
        if not (self.spec.system_prompt or PROMPT_FILE in self.source.files):
            raise CheckpointError(f"{self.spec.name} needs the system prompt that it was trained with. {remedy}")
        path = Path(self.spec.system_prompt or self.source.path(PROMPT_FILE)).expanduser()
        try:
            text = path.read_text("utf-8-sig")  # which also undoes the line ends of a checkout on Windows
        except (OSError, UnicodeError) as error:
            raise CheckpointError(f"The system prompt cannot be read ({error}). {remedy}") from error
        found, expected = prompt_hash(text), self.settings["system_prompt_sha256"]
        if found != expected:
            raise CheckpointError(
                f"{path} is not the prompt that {self.spec.name} was trained with: its SHA-256 starts {found[:16]}, "
                f"not {expected[:16]}. {remedy}"
            )
        return text


def prompt_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
