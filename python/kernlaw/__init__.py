"""Checks tensor kernels against their specification, with no tolerance to tune.

`check` searches for an input on which a kernel is wrong, and `assert_conforms` judges one result.
"""

from ._calls import assert_conforms, expected
from ._check import check
from ._errors import Nonconformance, NotChecked
from ._operation import Operation, define
from ._reference.descriptions import indices, lengths, offsets, one_of, scalar, size, tensor
from ._report import Report
from ._trace import trace

__all__ = [
    "Nonconformance",
    "NotChecked",
    "Operation",
    "Report",
    "assert_conforms",
    "check",
    "define",
    "expected",
    "indices",
    "lengths",
    "offsets",
    "one_of",
    "scalar",
    "size",
    "tensor",
    "trace",
]
