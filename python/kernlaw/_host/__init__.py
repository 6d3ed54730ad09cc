"""The host that serves a Python module to the checker, and the adapters for NumPy and PyTorch."""
