"""What each figure asks and shows, for the reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Description:
    study: str
    question: str
    legend: str
    controls: str


_EDITS = "A zero dose, and random directions of the same size, isotropic and with the activations' covariance."
DESCRIPTIONS = {
    "ablation": Description(
        "ablation",
        "Does the policy use its instruction?",
        "Success when only the prompt changes, from the same starts, and which goal is met under another task's "
        "instruction.",
        "A blank instruction, so that a policy which merely breaks does not pass.",
    ),
    "progress": Description(
        "progress",
        "Can progress be read from the activations?",
        "Held-out R² of linear probes by layer and token group, beside the same probe on what the policy was given.",
        "Shuffled labels, a clock, and each baseline that a claim below names.",
    ),
    "counterfactual": Description(
        "progress",
        "Does that read-out follow the instruction?",
        "How the read-out responds when the same frame gets another instruction, before and after contrastive "
        "retraining, and what that costs in R².",
        "No response, the response to a paraphrase, a read-out that falls to the label's mean, and for R² a constant.",
    ),
    "steerability": Description(
        "progress",
        "Can progress be written?",
        "What an injection of later progress does to the action and to later layers' read-outs, by site and dose.",
        f"{_EDITS} What the skip path carries unchanged is subtracted.",
    ),
    "alarms": Description(
        "progress",
        "Does the read-out work as an alarm?",
        "How well, and how soon, the read-out's lag tells perturbed or failing episodes from the rest, beside rival "
        "detectors.",
        "A timer, with all episodes of a task cut at the same step. "
        "Failures are compared within one kind of perturbation.",
    ),
    "manifold": Description(
        "manifold",
        "What shape do the policy's states take?",
        "One layer's first principal components with a spline through the states' centroids, and by layer the "
        "dimension, the decoding and the alignment.",
        "Shuffled labels and a clock for decoding; for the rest, noise with the same covariance and "
        "autocorrelation, and a fixed density that divides a bridge from a gap.",
    ),
    "intent": Description(
        "manifold",
        "Can the stated intent be steered?",
        "Each verb's probability beside four frames, and what adding a verb's vector does to it and to behaviour.",
        _EDITS,
    ),
    "transfer": Description(
        "manifold",
        "Does that vector work in other scenes?",
        "The Mine vector, at the same layer and dose, in each scene that it was not built in.",
        _EDITS,
    ),
    "cadence": Description(
        "manifold",
        "Can the rhythm of clicks be read and written?",
        "Decoding of the click, and the effect of constant edits and of one that opposes the last click.",
        "Shuffled labels and a clock for decoding; a zero dose and random directions of the same size for edits.",
    ),
    "steering": Description(
        "steering",
        "Does an edit change behaviour as meant?",
        "For each target, the sweep over sites and doses, then the picked edit on held-out frames and in closed loop, "
        "beside the task's success.",
        _EDITS,
    ),
}
