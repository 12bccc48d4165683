"""What the study's tables call things."""

NOMINAL = "none"  # the kind of an episode that was not perturbed
ALARM, TIMER, SUPERVISED = "progress alarm", "timer", ("supervised MLP", "supervised LSTM")
SEEN = "seen tasks and kinds"
LABELS = ("perturbed", "failed")
UNTRAINED = "the untrained architecture"
