"""The library that SURVEY_SUBJECT names, taking only valid calls on tensors that have cells."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
library = import_module("kernlaw._host.libraries").load(os.environ["SURVEY_SUBJECT"])
globals().update({name: value for name, value in vars(library).items() if not name.startswith("__")})

ORDINARY = {"validates": False, "min_extent": 1, "max_index": 2**24}
LIMITS: dict[str, Any] = {name: library.LIMITS[name] | ORDINARY for name in library.FUNCTIONS}
