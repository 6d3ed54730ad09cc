import math
import statistics
import time
from collections.abc import Callable

QUIET_ROUNDS = 3


def best_seconds(work: Callable[[], object], budget: float) -> float:
    """The shortest of the calls that fit in the budget, which are at least one."""
    best, spent = float("inf"), 0.0
    while spent < budget:
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        best, spent = min(best, seconds), spent + seconds
    return best


def quiet_seconds(rounds: list[dict[str, float]]) -> dict[str, float]:
    """Each contestant's median in the rounds that were disturbed least, by the times of all of them."""
    quiet = sorted(rounds, key=lambda times: math.prod(times.values()))[:QUIET_ROUNDS]
    return {name: statistics.median(times[name] for times in quiet) for name in quiet[0]}
