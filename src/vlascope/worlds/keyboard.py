"""One tick of Minecraft's keyboard and mouse, as an action: a 0 or 1 for each button, then the camera's turn."""

from collections.abc import Collection

import numpy as np

from vlascope.worlds.protocol import Measure

BUTTONS = (
    *("attack", "use", "forward", "back", "left", "right", "jump", "sneak", "sprint"),
    *("inventory", "drop", "swapHands", "ESC"),
    *(f"hotbar.{slot}" for slot in range(1, 10)),
)
ATTACK = BUTTONS.index("attack")
PITCH, YAW = len(BUTTONS), len(BUTTONS) + 1  # degrees downward, and to the right
CAMERA = "pov"
MEASURES = {
    "attack": Measure((ATTACK,)),
    "forward": Measure((BUTTONS.index("forward"),)),
    "turning": Measure((PITCH, YAW), limit=180),
}


def action_of(buttons: Collection[str] = (), pitch: float = 0, yaw: float = 0) -> np.ndarray:
    return np.array([*(button in buttons for button in BUTTONS), pitch, yaw], float)


def pressed(action: np.ndarray) -> set[str]:
    if np.shape(action) != (YAW + 1,) or not np.isfinite(action).all():
        raise ValueError(f"This world takes {len(BUTTONS)} buttons and a camera turn, all finite, not {action}")
    return {button for button, value in zip(BUTTONS, action, strict=False) if value > 0.5}
