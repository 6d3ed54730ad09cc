"""The module that the program loads as its subject."""

import os
import pickle
import sys

with open(os.environ["KERNLAW_ISOLATED"], "rb") as file:
    sys.path[:], sys.argv = pickle.load(file)
    from kernlaw._isolation.receiving import variables_in

    globals().update(variables_in(file))
