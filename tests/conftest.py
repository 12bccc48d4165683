import pytest
from support import MINI

import vlascope
from vlascope.worlds.libero.world import Libero
from vlascope.worlds.protocol import EpisodeKey


@pytest.fixture(scope="session")
def simulator():
    return Libero("libero_goal").simulator()


@pytest.fixture(scope="session")
def mini():
    return vlascope.load_policy(MINI)


@pytest.fixture(scope="session")
def observations(simulator, mini):
    """The first observation of three different episodes."""
    moments = [simulator.start(EpisodeKey(task, task)).moment for task in range(3)]
    return [{**moment.sensors, **simulator.render(0, moment.pose, mini.checkpoint.view)} for moment in moments]
