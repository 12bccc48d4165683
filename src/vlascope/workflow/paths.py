"""Where each rule writes. A `{key}` covers all that the result depends on, so it is never stale and never replaced."""

import re
from pathlib import Path

from vlascope.store.episodes import EpisodeStore

STORE = EpisodeStore(Path("results/store"))
FILE_DIGESTS = Path("results/store/digests")
CODE_DIGESTS = FILE_DIGESTS / "code"
SHELF = Path("results/activations")
PLANNED = Path("results/store/planned")
ENVIRONMENT = "results/store/environments/{name}"
HUB_LOCKS = Path("results/store/revisions")

DOWNLOAD = "results/store/downloads/{key}.json"
IMPORT = "results/store/imports/{key}.json"
GATE = "results/store/gates/{key}.json"
BLOCK = "results/store/blocks/{key}.json"
LATENCY = "results/store/latency/{key}.json"
ACTIVATIONS = "results/activations/{experiment}/{prompt}-{key}"
SWEEP = "results/analysis/{experiment}/sweep-{key}"
INPUTS = "results/activations/{experiment}/inputs-{key}"
CONTRASTIVE = "results/analysis/{experiment}/contrastive-{key}"
DETECTORS = "results/analysis/{experiment}/detectors-{key}"
EXPLORER = "results/analysis/{experiment}/explorer-{key}"
STEERED = "results/store/steered/{key}.json"
FINDINGS = "results/analysis/{experiment}/{study}-{key}"
DEMONSTRATIONS = "results/training/demonstrations-{key}.npz"
TRAINED = "results/training/checkpoint-{key}"
DRAWN = "results/store/drawn/{name}-{key}.{format}"
FILMED = "results/store/filmed/{key}"

# These are copies, which show the present config.
INDEX = "results/index.html"
STUDY_TABLES = "results/tables/{experiment}/{study}"
MERGED_TABLE = "results/tables/{table}.csv"
STUDY_FIGURE = "results/figures/{experiment}/{study}.pdf"
FIRST_FIGURE = "results/figures/{study}.pdf"
STUDY_PAGE = "results/figures/{experiment}/manifold.html"
FIRST_PAGE = "results/figures/manifold.html"
VIDEOS = "results/videos/{experiment}/{study}"
TRAINED_LIBERO = "results/training/mini-oft-libero-goal"
TRAINED_CRAFTER = "results/training/mini-openha-crafter"

# A pattern comes before any wider one that would match its paths too.
_RULES = {
    DOWNLOAD: "download",
    IMPORT: "import_episodes",
    GATE: "gate",
    BLOCK: "rollout",
    LATENCY: "latency",
    INPUTS: "extract_inputs",
    ACTIVATIONS: "extract",
    SWEEP: "sweep",
    CONTRASTIVE: "contrastive",
    DETECTORS: "detectors",
    EXPLORER: "explorer",
    STEERED: "steered_rollout",
    FINDINGS: "analyse",
    DRAWN: "draw",
    FILMED: "film",
    DEMONSTRATIONS: "demonstrations",
    TRAINED: "train",
}


def rule_of(output: Path) -> str:
    """The one that makes a keyed result."""
    return next(rule for pattern, rule in _RULES.items() if output.match(re.sub(r"{\w+}", "*", pattern)))
