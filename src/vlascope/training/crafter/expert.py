"""A scripted player that sees only what the policy is shown, and speaks OpenHA's grammar."""

import dataclasses
from collections import deque
from dataclasses import dataclass

import numpy as np

from vlascope.policies.openha import grammar
from vlascope.worlds.arenas import APPROACH, KILL
from vlascope.worlds.crafter import tiles
from vlascope.worlds.crafter.episode import COMPASS, Place, bearing

KEYS = "wdsa"  # in quarter turns from the heading
TURN = round(45 / grammar.DEGREES_PER_PIXEL)
_HERE = (0, 0)


@dataclass(frozen=True)
class Reply:
    verb: str
    thing: str = "block"
    target: Place = _HERE
    turn: int = 0
    key: str = ""
    click: bool = False

    def __str__(self) -> str:
        x, y = (round(1000 * (offset + tiles.SIDE / 2) / tiles.SIDE) for offset in self.target)
        return (
            f"{grammar.OPENING} {self.verb} <|object_ref_start|>{self.thing}<|object_ref_end|>"
            f"<|point_start|>({x},{y})<|point_end|> \n, Action: move({self.turn}, 0) and press({self.key})"
        ) + grammar.CLICK * self.click


def expert(pose: np.ndarray, asked: str, clicked: bool, said: str | None = None) -> Reply:
    """The reply under the task of the verb `asked`. If a verb was already `said`, the action follows that one."""
    grid = pose.reshape(tiles.SIDE, tiles.SIDE).tolist()
    kinds = {(x - tiles.SIGHT, y - tiles.SIGHT): kind for y, row in enumerate(grid) for x, kind in enumerate(row)}
    heading, aim = kinds[_HERE] - tiles.PLAYER, asked if said in (None, APPROACH) else said
    thing, first, last = ("mob", tiles.MOB, tiles.PLAYER) if aim == KILL else ("block", tiles.BLOCK, tiles.MOB)
    targets = [place for place, kind in kinds.items() if first <= kind < last]
    target = min(targets, key=lambda place: bearing(place, heading), default=_HERE)
    in_reach = bearing(target, heading).in_reach
    reply = Reply(said or (asked if in_reach else APPROACH), thing, target)
    if in_reach:
        if eighths := (2 * COMPASS.index(target) - heading) % tiles.HEADINGS:
            return dataclasses.replace(reply, turn=TURN if eighths <= 4 else -TURN)
        return dataclasses.replace(reply, click=reply.verb != APPROACH and not (reply.verb == KILL and clicked))
    if heading % 2:
        return dataclasses.replace(reply, turn=-TURN)
    way = _first_step(kinds, target if targets else _middle(kinds), beside=bool(targets))
    return reply if way is None else dataclasses.replace(reply, key=KEYS[(way - heading // 2) % 4])


def _middle(kinds: dict[Place, int]) -> Place:
    """Of the arena, from where all of it can be seen. The walls give it away."""
    walls = [
        sum(kinds[far * x, far * y] == tiles.WALL for far in range(1, tiles.SIGHT + 1)) for x, y in COMPASS
    ]  # fmt: skip
    return walls[3] - walls[1], walls[0] - walls[2]


def _first_step(kinds: dict[Place, int], goal: Place, beside: bool) -> int | None:
    """The compass point that starts a shortest walk. Where there is none, the walk that comes nearest."""
    first: dict[Place, int | None] = {_HERE: None}
    queue = deque([_HERE])
    while queue:
        x, y = here = queue.popleft()
        for way, (across, down) in enumerate(COMPASS):
            if kinds.get(place := (x + across, y + down)) == tiles.FLOOR and place not in first:
                first[place] = way if here == _HERE else first[here]
                queue.append(place)
    return first[min(first, key=lambda place: max(abs(place[0] - goal[0]) + abs(place[1] - goal[1]), beside))]
