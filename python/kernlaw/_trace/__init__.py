"""Turns a NumPy or PyTorch reference into a formula."""

from .tracing import trace

__all__ = ["trace"]
