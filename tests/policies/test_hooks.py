import dataclasses

import numpy as np
import pytest
import torch

from vlascope import Site
from vlascope.errors import TapError
from vlascope.policies.protocol import Response
from vlascope.taps.readers import MeanTap

SITE = Site("backbone", 1, "action")


@dataclasses.dataclass
class Stutterer:
    """An adapter whose block runs a set number of times."""

    passes: int

    def prompt_length(self, _):
        return 1

    def respond(self, queries, _, hooks):
        for _ in range(self.passes):
            hooks("backbone", 1, "prefill", torch.ones(len(queries), 2, 4), {"action": torch.ones(1, 2, dtype=bool)})
        return Response.of_actions(np.zeros((len(queries), 1, 7)))


@pytest.mark.parametrize("passes", [0, 2])
def test_a_hook_that_fires_the_wrong_number_of_times_is_an_error(mini, passes):
    with pytest.raises(TapError, match=f"fired {passes} times"):
        dataclasses.replace(mini, adapter=Stutterer(passes)).activations([{}], ["go"], [SITE])


def test_a_hook_that_fires_once_is_read(mini):
    assert dataclasses.replace(mini, adapter=Stutterer(1)).activations([{}], ["go"], [SITE])[SITE].tolist() == [[1] * 4]


@pytest.mark.parametrize(
    ("site", "message"),
    [
        (Site("backbone", 6, "action"), "layers 0 to 5"),
        (Site("backbone", -1, "action"), "layers 0 to 5"),
        (Site("vision_dino", 3, "image"), "layers 0 to 2"),
        (Site("expert", 0, "action"), "no stream 'expert'"),
        (Site("backbone", 0, "actions"), "no token group 'actions'"),
        (Site("backbone", 0, "action", "decode1"), "no phase 'decode1'"),
    ],
)
def test_a_site_that_does_not_exist_is_refused(mini, site, message):
    with pytest.raises(TapError, match=message):
        mini.activations([{}], ["go"], [site])


def test_the_mean_ignores_whatever_stands_outside_the_mask():
    tap = MeanTap(SITE)
    tap(torch.tensor([[[1.0], [torch.inf], [3.0]]]), torch.tensor([[True, False, True]]))
    assert tap.mean.item() == 2
