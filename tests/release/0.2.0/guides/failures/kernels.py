# kernels.py
def add(a, b):
    return a - b
