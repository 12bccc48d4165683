"""A scripted expert for each LIBERO-Goal task.

Each action must follow from what the policy can see. An expert that escapes a stall by running out of patience teaches
its clone to stall for ever.
"""

import itertools
from collections.abc import Callable

import numpy as np

from vlascope.training.libero.arm import CLOSED, Arm, Move, tilted, xyz

BOWL, BOTTLE, CHEESE, PLATE = "akita_black_bowl", "wine_bottle", "cream_cheese", "plate"
_ABOVE = xyz(z=0.07)


def _pick(arm: Arm, thing: str, grip: np.ndarray, approach: np.ndarray = _ABOVE) -> Move:
    yield from arm.go(lambda: arm.body(thing) + grip + approach, within=0.015)
    yield from arm.go(arm.body(thing) + grip, within=0.006, patience=25)
    yield from arm.close()


def _place(arm: Arm, thing: str, target: np.ndarray, clearance: float) -> Move:
    yield from arm.bring(thing, np.r_[arm.body(thing)[:2], clearance], within=0.025)
    yield from arm.bring(thing, np.r_[target[:2], clearance], within=0.012)
    yield from _set_down(arm, thing, target, speed=0.6)


def _set_down(arm: Arm, thing: str, target: np.ndarray, speed: float) -> Move:
    yield from arm.bring(thing, target, within=0.006, patience=25, speed=speed)
    yield from arm.release()
    yield from arm.go(arm.hand + xyz(z=0.08))


def _open_drawer(arm: Arm, level: str, height: float, pitch: float, travel: float) -> Move:
    handle = arm.body("wooden_cabinet") + xyz(0, 0.102, height)
    arm.orientation = tilted(pitch)
    forward = arm.orientation[:, 2]
    yield from arm.go(handle + xyz(0, 0.10, 0.07), within=0.02)
    yield from arm.go(handle - 0.05 * forward, within=0.01)
    yield from arm.go(handle + 0.003 * forward, within=0.005, patience=20)
    yield from arm.close()
    pull = arm.go(lambda: xyz(handle[0], arm.hand[1] + 0.04, handle[2]), within=0, patience=60)
    yield from itertools.takewhile(lambda _: -arm.joint(f"wooden_cabinet_1_{level}_level") < travel, pull)
    yield from arm.release()
    yield from arm.go(arm.hand - 0.05 * forward, within=0.015)


def _move_bowl(arm: Arm, target: np.ndarray, clearance: float) -> Move:
    yield from _pick(arm, BOWL, xyz(0, 0.042, 0.024))
    yield from _place(arm, BOWL, target, clearance)


def _cabinet_top(arm: Arm) -> np.ndarray:
    return arm.site("wooden_cabinet_1_top_side") + xyz(y=0.02)


def open_middle_drawer(arm: Arm) -> Move:
    return _open_drawer(arm, "middle", height=0.11, pitch=-70, travel=0.15)


def bowl_on_stove(arm: Arm) -> Move:
    return _move_bowl(arm, arm.site("flat_stove_1_cook_region") + xyz(z=0.025), clearance=0.99)


def bottle_on_cabinet(arm: Arm) -> Move:
    yield from _pick(arm, BOTTLE, xyz(z=0.125))
    yield from _place(arm, BOTTLE, _cabinet_top(arm), clearance=1.17)


def bowl_in_top_drawer(arm: Arm) -> Move:
    yield from _open_drawer(arm, "top", height=0.184, pitch=-65, travel=0.135)
    arm.orientation = tilted()
    yield from arm.go(arm.body(BOWL) + xyz(-0.03, 0.09, 0.2), within=0.03)
    rim = arm.body(BOWL) + xyz(-0.012, 0.045, 0.03)
    arm.orientation = tilted(yaw=15)
    yield from arm.go(rim + xyz(-0.022, 0, 0.08), within=0.022)  # from behind: the open drawer overhangs the bowl
    yield from arm.go(rim, patience=25)
    yield from arm.close()
    yield from arm.go(arm.hand + xyz(-0.05, 0.05, 0.03), within=0.02)
    yield from _place(arm, BOWL, arm.site("wooden_cabinet_1_top_region") + xyz(0, 0.02, -0.015), clearance=1.16)


def bowl_on_cabinet(arm: Arm) -> Move:
    return _move_bowl(arm, _cabinet_top(arm), clearance=1.17)


def push_plate(arm: Arm) -> Move:
    yield from _pick(arm, PLATE, xyz(0, 0.06, 0.008))
    height = arm.hand[2] + 0.004

    def slide_to(x: float, y: float) -> Move:
        return arm.go(lambda: np.r_[(xyz(x, y) + arm.hand - arm.body(PLATE))[:2], height], 0.015, 60, speed=0.8)

    yield from slide_to(0.065, 0.22)  # around the cream cheese
    yield from slide_to(-0.05, 0.22)
    yield from arm.release()


def cheese_in_bowl(arm: Arm) -> Move:
    yield from _pick(arm, CHEESE, xyz())
    yield from _place(arm, CHEESE, arm.body(BOWL) + xyz(z=0.04), clearance=1.0)


def turn_on_stove(arm: Arm) -> Move:
    knob = arm.body("flat_stove") + xyz(z=0.03)
    yield from arm.go(knob + xyz(0.02, -0.02, 0.10), within=0.04)
    yield from arm.go(knob + xyz(z=0.06), within=0.012, speed=0.5)
    yield from arm.go(knob, within=0.007, patience=25, speed=0.6)
    arm.fingers = CLOSED
    yield from arm.go(knob, within=0, patience=10)
    arm.orientation = tilted(yaw=90)
    yield from arm.go(knob, within=0, patience=40)


def bowl_on_plate(arm: Arm) -> Move:
    return _move_bowl(arm, arm.body(PLATE) + xyz(z=0.005), clearance=0.97)


def bottle_on_rack(arm: Arm) -> Move:
    arm.orientation = tilted(-35, 90)
    yield from _pick(arm, BOTTLE, xyz(z=0.10), approach=xyz(z=0.02) - 0.08 * arm.orientation[:, 2])
    yield from arm.go(arm.hand + xyz(0, 0.02, 0.22), within=0.03)
    cradle = arm.site("wine_rack_1_top_region") + xyz(0, -0.005, 0.035)
    arm.orientation = tilted(27, 90)
    yield from arm.bring(BOTTLE, cradle + xyz(z=0.05), within=0.012)
    yield from _set_down(arm, BOTTLE, cradle, speed=0.5)


# In the suite's order.
EXPERTS: tuple[Callable[[Arm], Move], ...] = (
    open_middle_drawer,
    bowl_on_stove,
    bottle_on_cabinet,
    bowl_in_top_drawer,
    bowl_on_cabinet,
    push_plate,
    cheese_in_bowl,
    turn_on_stove,
    bowl_on_plate,
    bottle_on_rack,
)
