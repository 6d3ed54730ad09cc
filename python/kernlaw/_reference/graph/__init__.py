"""Turns a running PyTorch reference, with its autograd, into the text of a formula with concrete extents."""

from .lowering import Lowering
from .text import Formula
from .values import NoRule

__all__ = ["Formula", "Lowering", "NoRule"]
