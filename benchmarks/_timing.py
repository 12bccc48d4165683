"""What all benchmarks share: timing, and the closing line."""

import time
from collections.abc import Callable, Mapping


def timed[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def report(ours: float, baselines: Mapping[str, float], unit: str) -> None:
    """Print each cost, then how many times faster vlascope is than the best baseline."""
    for name, cost in {**baselines, "vlascope": ours}.items():
        print(f"{name}: {cost:.3g} {unit}")
    print(f"ratio={min(baselines.values()) / ours:.2f}")
