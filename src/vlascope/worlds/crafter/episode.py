"""An episode on Crafter's own grid, player and cows, under rules closer to Minecraft's.

The mouse turns the player, the keys move it without turning it, a block breaks after several ticks of a held click,
and a mob is hurt only by a fresh one. Nothing spawns or despawns, which is what keeps stock Crafter from repeating.
"""

import numpy as np
from crafter import constants, engine, objects

from vlascope.worlds import keyboard
from vlascope.worlds.arenas import Bearing, Standing
from vlascope.worlds.crafter import tiles
from vlascope.worlds.protocol import Moment

Place = tuple[int, int]  # x to the right, and y downward

COMPASS: tuple[Place, ...] = ((0, -1), (1, 0), (0, 1), (-1, 0))  # clockwise from up
KEYS = ("forward", "right", "back", "left")  # in quarter turns from the heading
AREA = 2 * tiles.SIDE - 1  # walls fill the view from any place in the arena
CENTRE = (AREA // 2, AREA // 2)
BLOCKS, MOBS, MOST_OBSTACLES = 3, 2, 4
MOB_PACE = 0.25  # the share of ticks on which a cow may move, so that one can be caught
_KINDS = {"grass": tiles.FLOOR, "stone": tiles.WALL, "water": tiles.OBSTACLE, "tree": tiles.BLOCK}
_MOVES = ("move_up", "move_right", "move_down", "move_left")


class CrafterEpisode:
    def __init__(self, task: int, task_count: int, seed: int) -> None:
        self._task, self._task_count = task, task_count
        self._world = world = engine.World((AREA, AREA), constants.materials, (AREA, AREA))
        world.reset(seed)
        inside = range(tiles.SIGHT, AREA - tiles.SIGHT)
        self._ground = np.empty((AREA, AREA), np.uint8)  # tile kinds as [y, x], in step with Crafter's materials
        for x, y in np.ndindex(AREA, AREA):
            self._lay((x, y), "grass" if x in inside and y in inside else "stone")
        start = tuple(CENTRE + world.random.randint(-1, 2, 2))
        self._player = objects.Player(world, start)
        world.add(self._player)
        # Nothing starts within reach, and no two solid tiles touch, so that every free tile can be walked to.
        free = [(x, y) for x in inside for y in inside if self._player.distance(np.array((x, y))) > 1]
        free = [free[index] for index in world.random.permutation(len(free))]
        self._mobs = [objects.Cow(world, free.pop()) for _ in range(MOBS)]
        for mob in self._mobs:
            world.add(mob)
        for material in ["tree"] * BLOCKS + ["water"] * world.random.randint(MOST_OBSTACLES + 1):
            if free:
                x, y = free.pop()
                self._lay((x, y), material)
                free = [place for place in free if max(abs(place[0] - x), abs(place[1] - y)) > 1]
        self._yaw = 90.0 * world.random.randint(4)
        self._cracking: tuple[Place | None, int] = None, 0
        self._clicked = False
        self.moment = self._look()

    @property
    def heading(self) -> int:
        """In eighths of a turn. At an odd one the crosshair is between tiles."""
        return round(self._yaw / 45) % tiles.HEADINGS

    def step(self, action: np.ndarray) -> Moment:
        buttons = keyboard.pressed(action)
        self._yaw = (self._yaw + action[keyboard.YAW]) % 360
        if turns := [turn for turn, key in enumerate(KEYS) if key in buttons and KEYS[turn - 2] not in buttons]:
            self._act(_MOVES[(self.heading // 2 + turns[0]) % 4])
        self._attack("attack" in buttons)
        self._clicked = "attack" in buttons
        for mob in self._mobs:
            if self._world.random.uniform() < MOB_PACE or mob.health <= 0:
                mob.update()  # which also removes a dead one
        self.moment = self._look()
        return self.moment

    def disturb(self, kind: str, strength: float, seed: int) -> None:  # noqa: ARG002 (it has none)
        raise ValueError(f"Crafter has no disturbance {kind!r}.")

    def _attack(self, held: bool) -> None:
        place, ticks = self._cracking
        self._cracking = None, 0
        if not held or self.heading % 2:
            return
        self._player.facing = COMPASS[self.heading // 2]
        x, y = self._player.pos + self._player.facing
        material, mob = self._world[x, y]
        if mob and not self._clicked:
            self._act("do")
        elif material == "tree":
            self._cracking = (x, y), 1 + ticks * (place == (x, y))
            if self._cracking[1] == tiles.MINING_TICKS:
                self._act("do")
                self._lay((x, y), self._world[x, y][0])
                self._cracking = None, 0

    def _act(self, action: str) -> None:
        self._player.action = action
        self._player.update()

    def _lay(self, place: Place, material: str) -> None:
        self._world[place], self._ground[place[::-1]] = material, _KINDS[material]

    def _look(self) -> Moment:
        kinds, (x, y), (cracked, cracks) = self._ground.copy(), self._player.pos, self._cracking
        mobs = [mob for mob in self._mobs if not mob.removed]
        if cracked:
            kinds[cracked[::-1]] += cracks
        for mob in mobs:
            kinds[mob.pos[1], mob.pos[0]] = tiles.MOB + tiles.MOB_HEALTH - mob.health
        kinds[y, x] = tiles.PLAYER + self.heading
        standing = Standing(
            [
                bearing((across - x, down - y), self.heading)
                for down, across in np.argwhere(self._ground == tiles.BLOCK)
            ],
            [bearing((mob.pos[0] - x, mob.pos[1] - y), self.heading) for mob in mobs],
            self._player.achievements["collect_wood"],
            self._player.achievements["eat_cow"],
            self._clicked,
        )
        pose = kinds[y - tiles.SIGHT : y + tiles.SIGHT + 1, x - tiles.SIGHT : x + tiles.SIGHT + 1].ravel()
        goals = standing.goals(self._task, self._task_count)
        return Moment(kinds.ravel(), pose, {}, goals, standing.labels(self._task))


def bearing(offset: Place, heading: int) -> Bearing:
    distance = abs(offset[0]) + abs(offset[1])
    angle = abs((np.degrees(np.arctan2(offset[0], -offset[1])) - 45 * heading + 180) % 360 - 180)
    return Bearing(distance, angle, bool(distance == 1), bool(angle < 1))
