"""The two names by which reproducer/judge.py still finds a dtype."""

from .dtypes import BY_NAME, FLOATS

ELEMENTS, INT64 = FLOATS, BY_NAME["int64"]
