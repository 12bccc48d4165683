"""A tick of OpenHA with its history, against transformers' `generate`: at Qwen2-VL-7B's shape on a GPU.

The weights are random, so each side writes a reply of the same fixed length. Both run the same batch, and ours
pads it as a rollout does, for the longest replies that the released checkpoint may write.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks._timing import report, timed
from vlascope import History, Prompt, Turn
from vlascope.engine.loading import batch_rows
from vlascope.engine.machine import Machine
from vlascope.policies.catalogue import find_checkpoint
from vlascope.policies.openha.checkpoint import RELEASED
from vlascope.policies.policy import Policy
from vlascope.policies.protocol import Query
from vlascope.policies.sources import BUNDLED, Locator
from vlascope.policies.spec import PolicySpec

ON_GPU, REPLY_TOKENS, TICKS = torch.cuda.is_available(), 36, 4
TEXT = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "vocab_size": 152064}
TEXT |= {"num_attention_heads": 28, "num_key_value_heads": 4, "initializer_range": 0.02, "layer_types": None}
TEXT["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
# The miniature's tokenizer makes these about as many tokens as upstream's prompt, and as a reply.
PROMPT, REPLY = Prompt(" the" * (520 if ON_GPU else 4)), "Grounding:" + " the" * REPLY_TOKENS


def load(folder: Path) -> Policy:
    folder = shutil.copytree(BUNDLED / "mini-openha-crafter", folder / "openha")
    config = json.loads((folder / "config.json").read_text())
    config["openha"] |= {"reply_tokens": RELEASED["reply_tokens"], "temperature": 0, "history": 15 if ON_GPU else 3}
    if ON_GPU:
        config["text_config"] |= TEXT
        config["vision_config"] = {"hidden_size": TEXT["hidden_size"]}
        (folder / "preprocessor_config.json").write_text("{}")
    (folder / "config.json").write_text(json.dumps(config))
    device, checkpoint = (
        "cuda" if ON_GPU else "cpu",
        find_checkpoint(PolicySpec(str(folder), untrained=True), Locator()),
    )
    with torch.device(device):
        policy = Policy.load(checkpoint, None, device, "bfloat16" if ON_GPU else "float32")
    conversation = policy.adapter.conversation
    conversation.end_ids, conversation.ids = [], conversation.ids.__wrapped__  # real replies do not repeat, as these do
    return policy


@torch.inference_mode()
def generate(policy: Policy, queries: list[Query]) -> tuple[float, np.ndarray]:
    """Its time, and the verbs' chances. The frames come to it as patches, whose making is left out of its time."""
    adapter, model = policy.adapter, policy.adapter.model
    frames = [each.observation["pov"] for query in queries for each in (*query.history.turns, query)]
    pictures, size = adapter.sight.patches(frames).to(policy.device), int(np.prod(adapter.sight.grid(frames)))
    ids = adapter.conversation.ids(PROMPT, (REPLY,) * len(queries[0].history.turns), size)
    ids = torch.tensor(ids, device=policy.device).expand(len(queries), -1)
    given = {"input_ids": ids, "mm_token_type_ids": (ids == adapter.conversation.image_id).int(), **pictures}
    greedy = {"do_sample": False, "max_new_tokens": REPLY_TOKENS + 1, "eos_token_id": None}

    def run() -> np.ndarray:
        output = model.generate(
            **given, **greedy, attention_mask=torch.ones_like(ids), output_logits=True, return_dict_in_generate=True
        )
        return output.logits[0].softmax(dim=-1)[:, adapter.conversation.verb_ids].cpu().numpy()

    return timed(run)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        policy = load(Path(folder))
    rows, memory = batch_rows(policy, Machine()), policy.checkpoint.view.memory
    shape = (rows, memory + TICKS, *((360, 640) if ON_GPU else (56, 56)), 3)
    frames = [
        [{"pov": frame} for frame in row] for row in np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    ]
    ours, theirs, padded = [], [], policy.shape_for(rows, [PROMPT])
    policy.adapter._limit = REPLY_TOKENS
    for tick in range(TICKS):  # the first fills our cache of frames, and warms both sides up
        turns = [tuple(Turn(seen, REPLY) for seen in row[tick : tick + memory]) for row in frames]
        queries = [
            Query(row[tick + memory], PROMPT, history=History(turns=own))
            for row, own in zip(frames, turns, strict=True)
        ]
        seconds, response = timed(lambda: policy.respond(queries, shape=padded))  # noqa: B023
        ours.append(seconds)
        seconds, chances = generate(policy, queries)
        theirs.append(seconds)
        difference = np.abs(np.log(response.stated["p_Mine"] / chances[:, 1])).max()
        print(f"tick {tick}: log P(Mine) differs by at most {difference:.2g}", flush=True)
        assert difference < (0.3 if ON_GPU else 1e-3)
    report(
        1000 * np.mean(ours[1:]) / rows, {f"generate at batch {rows}": 1000 * np.mean(theirs[1:]) / rows}, "ms a tick"
    )


if __name__ == "__main__":
    main()
