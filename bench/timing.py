import time
from collections.abc import Callable


def best_seconds(work: Callable[[], object], budget: float) -> float:
    """The shortest of the calls that fit in the budget, which are at least one."""
    best, spent = float("inf"), 0.0
    while spent < budget:
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        best, spent = min(best, seconds), spent + seconds
    return best
