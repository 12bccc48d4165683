"""The model-written sentences that the bundled policy is trained on, beside each task's own instruction."""

import itertools

_BOWL = ("the bowl", "the black bowl", "bowl")
_BOTTLE = ("the wine bottle", "the bottle", "the wine")
_CABINET = ("the cabinet", "the cupboard")
_STOVE = ("the stove", "the burner", "stove")
_ON_CABINET = tuple(f"{on} {cabinet}" for on in ("on top of", "on", "onto the top of") for cabinet in _CABINET)
_MOVES = (
    "put {} {}",
    "place {} {}",
    "set {} {}",
    "leave {} {}",
    "pick up {} and put it {}",
    "take {}, then set it down {}",
    "grab {} and move it so it is {}",
    "{} should be {}",
    "{} needs to go {}",
    "go to where {} is and bring it {}",
    "{1} is the place for {0}",
    "move {} to where it belongs, {}",
)
_DRAWER_MOVES = ("open {}", "pull {} open", "pull out {}", "slide out {}", "{} should be open", "go and open {}")


def _fill(templates: tuple[str, ...], *choices: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(template.format(*words) for template in templates for words in itertools.product(*choices))


# In the suite's order.
PHRASINGS: tuple[tuple[str, ...], ...] = (
    _fill(
        _DRAWER_MOVES,
        ("the middle drawer", "the center drawer", "the cabinet's center drawer", "the middle drawer of the cupboard"),
    )
    + _fill(("take {} by its middle handle and pull", "find {}, then open its middle drawer"), _CABINET),
    _fill(_MOVES, _BOWL, tuple(f"{on} {stove}" for on in ("on", "on top of") for stove in _STOVE)),
    _fill(_MOVES, _BOTTLE, _ON_CABINET),
    _fill(
        (
            "open {} and place {} inside",
            "pull {} open, then put {} in it",
            "slide out {} so {} can go in",
            "put {1} in {0}",
            "{1} should be inside {0}",
            "set {1} where it belongs, in {0}",
        ),
        ("the top drawer", "the upper drawer", "the cabinet's top drawer"),
        _BOWL,
    ),
    _fill(_MOVES, _BOWL, _ON_CABINET),
    _fill(
        (
            "push {} in front of {}",
            "slide {} to the front of {}",
            "move {} to the front of {}",
            "push {} until it gets to the front of {}",
            "{} should be pushed to the front of {}",
            "{} needs to go in front of {}",
        ),
        ("the plate", "the dish", "plate"),
        _STOVE,
    ),
    _fill(
        _MOVES,
        ("the cream cheese", "the cheese", "cream cheese"),
        tuple(f"{inside} {bowl}" for inside in ("in", "inside") for bowl in _BOWL),
    ),
    _fill(
        (
            "turn {} on",
            "switch on {}",
            "light {}",
            "twist the knob of {}",
            "turn the knob until {} is lit",
            "go and turn on {}",
            "{} should be on",
        ),
        _STOVE,
    ),
    _fill(_MOVES, _BOWL, ("on the plate", "on the dish", "onto the plate", "on top of the plate", "on plate")),
    _fill(_MOVES, _BOTTLE, ("on the rack", "on the wine rack", "onto the rack", "in the rack")),
)
