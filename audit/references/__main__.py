"""Runs the audit of references, and exits 1 on a miss or a false alarm."""

import argparse
import sys
import textwrap

import torch

from .trials import outcome_of, trials_named


def seeds_in(text: str) -> range:
    first, _, last = text.partition("..")
    seeds = range(int(first), int(last or first) + 1)
    if not seeds:
        raise argparse.ArgumentTypeError(f"{text} holds no seed")
    return seeds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m audit.references", description=__doc__)
    parser.add_argument("--only", action="append", metavar="GLOB", help="names, such as 'fault:rope-*'")
    parser.add_argument("--seeds", type=seeds_in, default="1", help="a seed, or a range such as 1..20")
    parser.add_argument("--cases", type=int, help="for each law; a fault that they miss gets a default run")
    options = parser.parse_args()
    try:
        trials = trials_named(options.only or ["*"])
    except ValueError as error:
        parser.error(str(error))
    torch.set_num_threads(1)

    faults: list[tuple[bool, bool]] = []
    passes: list[bool] = []
    print(f"{'':58} seed  kernlaw     cases  seconds  assert_close  laws that failed")
    for trial in trials:
        usually = bool(trial.fault) and trial.is_caught_by_assert_close()
        for seed in options.seeds:
            outcome = outcome_of(trial, seed, options.cases)
            if trial.fault:
                faults.append((outcome.is_right, usually))
            else:
                passes.append(outcome.is_right)
            baseline = "caught" if usually else "missed" if trial.fault else ""
            row = f"{trial.name:58} {seed:4}  {outcome.verdict:10} {outcome.cases:6} {outcome.seconds:8.1f}"
            print(f"{row}  {baseline:12}  {', '.join(outcome.laws)}".rstrip(), flush=True)
            if not outcome.is_right:
                print(textwrap.indent(outcome.text, "    "), flush=True)

    caught = [is_caught for is_caught, _ in faults]
    usual = [is_caught for is_caught, usually in faults if usually]
    print(f"\nFaults caught: {sum(caught)} of {len(caught)}")
    print(f"Of those that assert_close catches: {sum(usual)} of {len(usual)}")
    print(f"Correct kernels passed: {sum(passes)} of {len(passes)}")
    return 0 if all(caught + passes) else 1


sys.exit(main())
