"""Every entry, by subject."""

from . import activations, attention, compiled, convolution, deep, embedding, norms, recurrences, softmaxes

ENTRIES = [
    entry
    for subject in (
        norms,
        activations,
        softmaxes,
        attention,
        convolution,
        embedding,
        recurrences,
        deep,
        compiled,
    )
    for entry in subject.ENTRIES
]
