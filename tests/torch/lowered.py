"""Judges answers on the intervals of a recording alone: the reference's own answer does not widen them."""

import re

import kernlaw
import torch
from kernlaw._reference.graph import Lowering
from kernlaw._reference.model import true_values
from kernlaw._reference.tape import record


def is_judged(tensor):
    return tensor.is_floating_point() and tensor.numel() > 0


def with_gradients(function, arguments, seed=0):
    """Gives the inputs, and a function that gives the results and then the gradients."""
    with torch.no_grad():
        shapes = [
            result for result in flat(function(*[one.clone() for one in arguments])) if is_judged(result)
        ]
    generator = torch.Generator().manual_seed(seed)
    upstream = [torch.randn(one.shape, generator=generator).to(one.dtype) for one in shapes]

    def run():
        results = [result for result in flat(function(*arguments)) if is_judged(result)]
        pairs = [pair for pair in zip(results, upstream, strict=True) if pair[0].requires_grad]
        if not pairs:
            return results
        outputs, grads = zip(*pairs, strict=True)
        wanted = [one for one in arguments if one.requires_grad]
        return [*results, *flat(torch.autograd.grad(outputs, wanted, grads, allow_unused=True))]

    return [*arguments, *(one for one in upstream if one.dtype != torch.float64)], run


def flat(result):
    return [one for one in torch.utils._pytree.tree_leaves(result) if isinstance(one, torch.Tensor)]


class NothingToJudge(Exception):
    """No result has floats."""


class Lowered:
    def __init__(self, inputs, run, working=torch.float32):
        given = [one.detach().clone() for one in inputs if is_judged(one)]
        self.lowering = Lowering(inputs, working)
        self.tape, self.results = record(run, inputs, self.lowering)
        if not any(map(is_judged, self.results)):
            raise NothingToJudge
        self.formula = self.lowering.formula([one for one in self.results if is_judged(one)])
        self.arguments = [*given, *self.formula.constants]
        self.own = self.judged(self.results)
        self.operation = kernlaw.define(self.formula.text)

    def judged(self, results):
        pairs = zip(results, self.results, strict=True)
        return [
            one.to(own.dtype if own.element_size() < 8 else torch.float32)
            for one, own in pairs
            if is_judged(own)
        ]

    def true(self):
        return self.judged(true_values(self.tape))

    def verdict(self, answer):
        """ "right", "blunt", or the failure."""
        answer = tuple(one.clone() for one in answer)
        try:
            kernlaw.assert_conforms(self.operation, answer, *self.arguments, worst_case=True)
        except kernlaw.Nonconformance as error:
            return str(error)
        except kernlaw.NotChecked as error:
            if not re.search("blunt|not judged|inconclusive|accura", str(error)):
                raise
            return "blunt"
        return "right"


def lowered(function, *arguments, working=None):
    """With the gradients of the arguments that require one."""
    types = [one.dtype for one in arguments if one.is_floating_point()]
    working = working or min(types, key=lambda dtype: dtype.itemsize, default=torch.float32)
    return Lowered(*with_gradients(function, arguments), working)
