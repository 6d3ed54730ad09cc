"""run.py MODULE FOLDER [GLOB...]: checks each kernel of a library that has no FOLDER/NAME.json yet."""

import fnmatch
import importlib
import json
import multiprocessing
import os
import sys
import time
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import interpreter  # noqa: F401
import kernlaw
import torch
from checks import KERNELS, Check, lines_in


def one_round(check: Check, number: int) -> dict[str, Any]:
    try:
        return {"verdict": "passed", "text": str(check.run(number))}
    except kernlaw.Nonconformance as error:
        return {"verdict": "failed", "text": str(error)}
    except kernlaw.NotChecked as error:
        return {"verdict": "not checked", "text": str(error)}


def check_kernel(name: str, file: Path) -> None:
    torch.manual_seed(1)
    check, start = KERNELS[name](), time.monotonic()
    rounds = [one_round(check, 0)]
    while rounds[-1]["verdict"] != "passed" and len(rounds) <= len(check.loosened):
        rounds.append(one_round(check, len(rounds)))
    seconds = round(time.monotonic() - start)
    file.write_text(json.dumps({"lines": lines_in(KERNELS[name]), "seconds": seconds, "rounds": rounds}))
    print(name, ", then ".join(one["verdict"] for one in rounds), f"in {seconds} s", flush=True)


def main(module: str, folder: str, *globs: str) -> None:
    """Each kernel gets a process of its own, which a crash may end."""
    torch.set_num_threads(1)
    importlib.import_module(module)
    Path(folder, "kernels.txt").write_text("\n".join(KERNELS))
    running: list[int] = []
    for name in KERNELS:
        file = Path(folder, f"{name}.json")
        if file.exists() or not any(fnmatch.fnmatch(name, glob) for glob in globs or ["*"]):
            continue
        if len(running) == len(os.sched_getaffinity(0)):
            ended = wait(running)
            running = [one for one in running if one not in ended]
        process = multiprocessing.get_context("fork").Process(target=check_kernel, args=(name, file))
        process.start()
        running.append(os.dup(process.sentinel))


if __name__ == "__main__":
    main(*sys.argv[1:])
