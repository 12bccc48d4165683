"""Chain-of-Action replies, and the keyboard and mouse action that each stands for."""

import re

import numpy as np

from vlascope.worlds import keyboard
from vlascope.worlds.arenas import VERBS

OPENING = "Grounding:"
CLICK = " and click(left)"
OTHER = "other"
DEGREES_PER_PIXEL = 0.15
KEYS = {
    "w": "forward",
    "s": "back",
    "a": "left",
    "d": "right",
    "space": "jump",
    "left.shift": "sneak",
    "left.control": "sprint",
    "e": "inventory",
    "q": "drop",
    "f": "swapHands",
    "escape": "ESC",
    **{str(slot): f"hotbar.{slot}" for slot in range(1, 10)},
}
_MOUSE = {"left": "attack", "right": "use"}
_NUMBER = r"""\s*['"]?([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)['"]?\s*"""
_MOVE = re.compile(rf"move\({_NUMBER},{_NUMBER}\)")
_PRESS = re.compile(r"press\((.*?)\)")
_CLICK = re.compile(r"""click\(\s*['"]?(left|right)['"]?\s*\)""")
_BEFORE_THE_CLICK = re.compile(r"Action:.*press\(.*\)")
_VERB = re.compile(rf"{OPENING}\s*({'|'.join(VERBS)})\b")


def parse(reply: str) -> tuple[np.ndarray, bool]:
    """The action that upstream would take, and whether any of the text was lost on the way to it."""
    _, found, rest = reply.rpartition("Action:")
    text = rest.partition("\n")[0].strip()
    if not found or "no_op" in text:
        return keyboard.action_of(), not found or text != "no_op"
    move, press = _MOVE.search(text), _PRESS.search(text)
    right, down = (DEGREES_PER_PIXEL * float(pixels) for pixels in (move.groups() if move else (0, 0)))
    if not np.isfinite([right, down]).all():
        return keyboard.action_of(), True
    keys = {key.strip().strip("'") for key in (press[1].split(",") if press else ())} - {""}
    pieces = [piece.strip() for piece in text.split("and")]
    clicks = [click for piece in pieces if (click := _CLICK.match(piece))]
    buttons = {KEYS[key] for key in keys & KEYS.keys()} | {_MOUSE[click[1]] for click in clicks}
    used = [each[0] for each in (move, press, *clicks) if each]
    return keyboard.action_of(buttons, down, right), sorted(used) != sorted(pieces) or not keys <= KEYS.keys()


def verb_of(reply: str) -> str:
    return match[1] if (match := _VERB.match(reply)) else OTHER


def awaits_click(reply: str) -> bool:
    """Whether `press(...)` has been closed. The next token either ends the reply or goes on to a click."""
    return bool(_BEFORE_THE_CLICK.search(reply))
