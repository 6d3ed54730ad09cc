"""Takes a kernel to processes of its own, for `isolate=True`.

Such a process imports the user's modules again, for whatever they load and register. The kernel then comes
by value, and so do the present values of the globals that it can reach.
"""
