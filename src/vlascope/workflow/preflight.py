"""Checks on the machine that are worth making before the first job."""

from collections.abc import Iterable

from vlascope.engine.machine import Machine
from vlascope.engine.workers import Workers
from vlascope.worlds.protocol import World


def check_rendering(worlds: Iterable[World]) -> None:
    for world in set(worlds):
        with Workers(world, Machine()):  # it asks a worker for its renderer
            pass
