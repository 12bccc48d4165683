"""How evidence becomes a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from vlascope.analysis.intervals import ALPHA


@dataclass(frozen=True)
class Contrast:
    """The paired difference between what a claim is about and one of its controls."""

    control: str
    estimate: float
    interval: Callable[[float], tuple[float, float]]  # for a given alpha


@dataclass(frozen=True)
class PositiveControl:
    """Would this test have found an effect that is known to be there?"""

    passed: bool
    outcome: str


@dataclass(frozen=True)
class Verdict:
    claim: str
    verdict: Literal["supported", "refuted", "inconclusive"]
    estimate: float
    ci_low: float
    ci_high: float
    reason: str
    control: str = ""  # the one that the estimate is a gain over
    margin: float = float("nan")

    def unless(self, doubtful: bool, objection: str) -> "Verdict":
        """A supported claim becomes inconclusive if there is a doubt."""
        if doubtful and self.verdict == "supported":
            return replace(self, verdict="inconclusive", reason=f"{self.reason} {objection}")
        return self


def judge(
    claim: str,
    contrasts: Sequence[Contrast],
    margin: float,
    positive_control: Callable[[str], PositiveControl],
    alpha: float = ALPHA,
) -> Verdict:
    """The verdict's estimate and interval are those of the contrast that decides it, or comes closest to.

    The positive control is run only when a contrast would refute, and is told which control that is. One that
    fails does not stop another contrast from refuting.
    """
    shared_alpha = alpha / len(contrasts)  # any one contrast can refute

    def report(verdict: Literal["supported", "refuted", "inconclusive"], contrast: Contrast, reason: str) -> Verdict:
        reason = f"The gain over {contrast.control} {reason}."
        interval = contrast.interval(alpha if verdict == "supported" else shared_alpha)  # the one that decided
        return Verdict(claim, verdict, contrast.estimate, *interval, reason, contrast.control, margin)

    weakest = min(contrasts, key=lambda contrast: contrast.interval(alpha)[0])
    if weakest.interval(alpha)[0] > margin:
        return report("supported", weakest, f"is above the margin of {margin:g}")
    highs = {contrast: contrast.interval(shared_alpha)[1] for contrast in contrasts}
    unconvincing = []
    for contrast in sorted((each for each in contrasts if highs[each] < margin), key=highs.__getitem__):
        control = positive_control(contrast.control)
        if control.passed:
            return report("refuted", contrast, f"is below the margin of {margin:g}, and {control.outcome}")
        unconvincing += [report("inconclusive", contrast, f"is below the margin of {margin:g}, but {control.outcome}")]
    if unconvincing:
        return unconvincing[0]
    return report("inconclusive", weakest, f"may lie on either side of the margin of {margin:g}")


def untestable(claim: str, reason: str) -> Verdict:
    return Verdict(claim, "inconclusive", float("nan"), float("nan"), float("nan"), reason)
