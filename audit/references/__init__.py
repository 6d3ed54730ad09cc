"""The audit of PyTorch references, which the program's own audit cannot run."""
