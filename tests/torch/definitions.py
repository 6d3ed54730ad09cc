"""What the tests of a reference's definition share."""

import re

import torch
from kernlaw._reference.definition import define_reference


def randn(*shape, **keywords):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), **keywords)


def defined(reference, kernel=None, **options):
    return define_reference(reference, kernel or reference, options)


def heading(reference, **options):
    """Its lines, without the operation's name and the usual range."""
    text = defined(reference, **options).document["heading"].replace(" in [-4096, 4096]", "")
    return [line.strip() for line in re.sub(r"^operation \w+", "", text).splitlines()]


def notes(reference, **options):
    return "\n".join(defined(reference, **options).document["notes"])


def both_sides(definition, flat=None):
    """The flat outputs of the reference and of the kernel."""
    flat = flat or definition.ordinary({})
    own = definition.staged(flat)[1]()
    returned = definition.kernel(*flat)
    written = definition.document["convention"]["written"]
    return own, [*returned, *(flat[place] for _, place in written if place is not None)]
