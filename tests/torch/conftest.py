"""The package is tested where it lies, with the built program that the variable KERNLAW names."""

import os
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("KERNLAW", str(ROOT / "build" / "kernlaw"))
sys.path[:0] = [str(ROOT / "python"), str(ROOT)]
# ctest runs a file on each core.
torch.set_num_threads(1)
