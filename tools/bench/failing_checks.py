"""A default check of a fault of the audit, beside that of a correct kernel of its operation."""

import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ratio import Ratio

#: Of the audit's faults. All of them would take hours.
SAMPLE = 40
MOST_TIMES = 2


@cache
def seconds_to_check(program: Path, subject: str, operation: str, dtype: str, status: int) -> float:
    command = [str(program), "check", "--subject", subject, "--op", operation, "--dtype", dtype]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def ratios(build: Path) -> Iterator[Ratio]:
    program = build / "kernlaw"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, "audit", "--quick", "--out", folder], capture_output=True, check=True)
        audit = json.loads(Path(folder, "audit.json").read_text())
    right = {kernel["name"] for kernel in audit["right_kernels"]}
    listed = subprocess.run([program, "ops"], capture_output=True, text=True, check=True).stdout
    # A hang waits for the timeout, and users cannot call an inner definition.
    faults = [
        one
        for one in audit["faults"]
        if re.search(rf"^\s*{one['operation']}\(", listed, re.MULTILINE) and "hang" not in one["name"]
    ]
    leads = []
    for fault in random.Random(1).sample(faults, SAMPLE):
        name, operation = fault["name"], fault["operation"]
        dtype = next((half for half in ("bfloat16", "float16") if name.endswith(half)), "float32")
        plain = f"{operation.replace('_', '-')}-plain-{dtype}"
        # Each correct kernel's subject has `impl` for the bit-exact operations, as each fault's does.
        subject = plain if plain in right else f"softmax-plain-{dtype}"
        passing = seconds_to_check(program, f"right:{subject}", operation, dtype, 0)
        failing = seconds_to_check(program, f"fault:{name}", operation, dtype, 1)
        leads.append(passing / failing)
        yield Ratio(
            f"passing / failing on {name}", leads[-1], 1 / MOST_TIMES, f"s: {passing:.1f} and {failing:.1f}"
        )
    yield Ratio(
        "passing / failing, the median", statistics.median(leads), 1 / MOST_TIMES, f"of {SAMPLE} faults"
    )
