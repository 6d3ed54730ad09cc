"""Runs the tables. scripts/bench prepares the programs and the peers."""

import argparse
import importlib
import json
import os
import re
import sys
from dataclasses import asdict
from pathlib import Path

import chart
import checker
import failing_checks
import half_kernels
import kernels
import package


def pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description="Time kernlaw beside its peers.")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("numpy_python", type=Path, help=argparse.SUPPRESS)
    rows_help = "only rows that match, such as 'checker', 'references', 'serving' or '^slice .*x1'"
    parser.add_argument("--rows", type=pattern, default="", metavar="REGEX", help=rows_help)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="for the JSON and the chart (default: build/bench)"
    )
    options = parser.parse_args()
    out = options.out or options.build / "bench"
    out.mkdir(parents=True, exist_ok=True)

    load = os.getloadavg()[0]
    ratios = list(checker.ratios(options.build, options.rows))
    if re.search(options.rows, "package"):
        ratios += package.ratios(options.build)
    modules = {
        "single calls": "single_calls",
        "verdicts": "verdicts",
        "references": "reference_checks",
        "serving": "serving_checks",
    }
    for table, module in modules.items():
        if re.search(options.rows, table):
            package.use_package_of(options.build)
            ratios += importlib.import_module(module).ratios()
    if re.search(options.rows, "defaults"):
        package.use_package_of(options.build)
        ratios += importlib.import_module("default_checks").ratios(options.build)
    if re.search(options.rows, "failing"):
        ratios += failing_checks.ratios(options.build)
    programs = options.build / "tools/bench/programs"
    timings = kernels.measure(programs, options.numpy_python, options.rows)
    ratios += kernels.ratios(timings)
    halves = half_kernels.measure(programs, options.rows)
    ratios += half_kernels.ratios(halves)
    if not ratios and not timings and not halves:
        parser.error(f"no row matches {options.rows!r}")
    rows = [*timings, *halves]
    print(*(timing.against_peers() for timing in rows), "", *ratios, sep="\n")

    results = {
        "load_at_start": load,
        "ratios": [asdict(ratio) for ratio in ratios],
        "kernels": [asdict(timing) | {"seconds": timing.seconds, "lead": timing.lead} for timing in rows],
    }
    (out / "bench.json").write_text(json.dumps(results, indent=1) + "\n")
    if timings:
        chart.draw(timings, out / "kernels.png")
    print(f"\nThe results are in {out}")


if __name__ == "__main__":
    try:
        main()
    except (RuntimeError, OSError) as error:
        print(f"kernlaw: {error}", file=sys.stderr)
        sys.exit(2)
