"""Keeps a check from changing the user's random state and settings."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch

from .._isolation.settings import NO_SUCH_SETTING, torch_settings


@contextlib.contextmanager
def settings_kept() -> Iterator[None]:
    saved = []
    for _, get, put in torch_settings(torch):
        with contextlib.suppress(*NO_SUCH_SETTING):
            saved.append((get, put, get()))
    try:
        yield
    finally:
        for get, put, value in saved:
            with contextlib.suppress(*NO_SUCH_SETTING):
                if get() != value:
                    put(value)


@contextlib.contextmanager
def untouched() -> Iterator[None]:
    """Inference mode is off meanwhile, since its tensors take no gradients and count no writes."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        stack.enter_context(settings_kept())
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        yield
