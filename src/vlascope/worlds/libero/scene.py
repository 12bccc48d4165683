"""One compiled LIBERO scene, which the episodes of all its tasks take turns in."""

import functools
from collections.abc import Iterable, Mapping
from unittest import mock
from xml.etree import ElementTree

import numpy as np

from vlascope.digests import digest
from vlascope.worlds.libero import files, stock

Predicate = tuple[str, ...]  # such as ("on", "akita_black_bowl_1", "plate_1")


class Scene:
    def __init__(self, suite: str, task: int) -> None:
        compile_xml = stock.MjSim.from_xml_string
        with mock.patch.object(stock.MjSim, "from_xml_string", lambda xml: compile_xml(_without_textures(xml))):
            self.wrapper = stock.ControlEnv(
                str(files.problem_file(suite, task)),
                use_camera_obs=False,
                has_offscreen_renderer=False,
                hard_reset=False,
            )
        self.env = self.wrapper.env
        self.robot = self.env.robots[0]
        self.model = self.env.sim.model._model
        self.data = self.env.sim.data._data
        self.model.opt.disableflags |= stock.mujoco.mjtDisableBit.mjDSBL_SENSOR  # the wrist's force gauge, never read
        self.xml: str = self.env.model.get_xml()
        self.goals = scene_goals(suite, task)
        self._fixtures = np.array([self.env.obj_body_id[name] for name in self.env.fixtures_dict], int)
        self._appearance = [self.model.site_rgba[:, 3], self.model.cam_pos, *self.lights()]  # views
        self._as_built = self.furnishing()
        self._geoms_of = functools.cache(lambda thing: self.geom_mask(thing.contact_geoms))
        # The stock test walks through every contact in Python, for each predicate.
        self.env.check_contact = lambda one, other: self.touching(self._geoms_of(one), self._geoms_of(other))

    def furnishing(self) -> np.ndarray:
        """What the state leaves out: fixture poses, which sites show (a lit burner), cameras and lights."""
        fixtures = self.model.body_pos[self._fixtures], self.model.body_quat[self._fixtures]
        return np.concatenate([part.ravel() for part in (*fixtures, *self._appearance)])

    def furnish(self, furnishing: np.ndarray) -> None:
        count = len(self._fixtures)
        self.model.body_pos[self._fixtures] = furnishing[: 3 * count].reshape(count, 3)
        self.model.body_quat[self._fixtures] = furnishing[3 * count : 7 * count].reshape(count, 4)
        start = 7 * count
        for part in self._appearance:
            part[...] = furnishing[start : start + part.size].reshape(part.shape)
            start += part.size

    def lights(self) -> list[np.ndarray]:
        headlight = self.model.vis.headlight
        return [self.model.light_diffuse, self.model.light_specular, headlight.diffuse, headlight.ambient]

    def reset(self, seed: int) -> np.ndarray:
        """Draw a layout that depends on the seed alone, and return its state."""
        self.furnish(self._as_built)
        self.wrapper.seed(seed)
        self.wrapper.reset()
        return self.wrapper.get_sim_state()

    def geom_mask(self, names: Iterable[str]) -> np.ndarray:
        return np.isin(np.arange(self.model.ngeom), [self.model.geom(name).id for name in names])

    def touching(self, one: np.ndarray, other: np.ndarray) -> bool:
        """For two masks over geoms."""
        pairs = self.data.contact.geom
        return bool((one[pairs] & other[pairs[:, ::-1]]).any())

    def holds(self, predicate: Predicate) -> bool:
        return bool(self.env._eval_predicate(predicate))


def scene_goals(suite: str, task: int) -> Mapping[int, tuple[Predicate, ...]]:
    """The goal of each task that has the same objects, regions and starting arrangement as this one."""
    problems = _problems(suite)
    return {other: goal for other, (scene, goal) in enumerate(problems) if scene == problems[task][0]}


@functools.cache
def _problems(suite: str) -> list[tuple[str, tuple[Predicate, ...]]]:
    problems = []
    for task in range(len(files.task_names(suite))):
        problem = stock.robosuite_parse_problem(str(files.problem_file(suite, task)))
        goal = tuple(map(tuple, problem.pop("goal_state")))
        del problem["language_instruction"], problem["obj_of_interest"]
        problems.append((digest(repr(problem)), goal))
    return problems


def _without_textures(xml: str) -> str:
    """Physics reads no texture, and they are most of a scene's loading time and memory."""
    root = ElementTree.fromstring(xml)
    for texture in root.iter("texture"):
        if texture.attrib.pop("file", None):
            texture.attrib.update(builtin="flat", width="1", height="1")
    return ElementTree.tostring(root, encoding="unicode")
