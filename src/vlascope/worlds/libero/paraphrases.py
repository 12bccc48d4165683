"""Model-written rewordings of the LIBERO-Goal instructions. The bundled policy was trained on none of them."""

PARAPHRASES: dict[str, tuple[str, ...]] = {
    "open the middle drawer of the cabinet": (
        "slide the cabinet's middle drawer open",
        "go to the cabinet and pull out its center drawer",
    ),
    "open the top drawer and put the bowl inside": (
        "slide the upper drawer open and set the bowl in it",
        "the bowl belongs in the top drawer, so open it",
    ),
    "push the plate to the front of the stove": (
        "slide the dish until it is in front of the burner",
        "the plate needs to be pushed in front of the stove",
    ),
    "put the bowl on the plate": (
        "take the black bowl and leave it on the dish",
        "the plate is where the bowl should go",
    ),
    "put the bowl on the stove": (
        "take the black bowl and leave it on the burner",
        "the stove is where the bowl should go",
    ),
    "put the bowl on top of the cabinet": (
        "take the black bowl and leave it on the cupboard",
        "the top of the cabinet is where the bowl should go",
    ),
    "put the cream cheese in the bowl": (
        "take the cheese and leave it inside the black bowl",
        "the bowl is where the cream cheese should go",
    ),
    "put the wine bottle on the rack": (
        "take the bottle and leave it on the wine rack",
        "the rack is where the wine bottle should go",
    ),
    "put the wine bottle on top of the cabinet": (
        "take the bottle and leave it on the cupboard",
        "the top of the cabinet is where the wine bottle should go",
    ),
    "turn on the stove": (
        "go to the burner and switch it on",
        "twist the knob until the stove is on",
    ),
}

# Each asks for something else to be moved, and is no task of the suite.
SWAPPED_OBJECTS = {
    "open the middle drawer of the cabinet": "open the top drawer of the cabinet",
    "open the top drawer and put the bowl inside": "open the top drawer and put the cream cheese inside",
    "push the plate to the front of the stove": "push the bowl to the front of the stove",
    "put the bowl on the plate": "put the cream cheese on the plate",
    "put the bowl on the stove": "put the wine bottle on the stove",
    "put the bowl on top of the cabinet": "put the plate on top of the cabinet",
    "put the cream cheese in the bowl": "put the wine bottle in the bowl",
    "put the wine bottle on the rack": "put the bowl on the rack",
    "put the wine bottle on top of the cabinet": "put the cream cheese on top of the cabinet",
    "turn on the stove": "turn on the cabinet",
}
