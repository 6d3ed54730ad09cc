"""A PyTorch reference as the specification. Its modules import torch, unless they say otherwise."""
