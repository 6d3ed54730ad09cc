"""Every entry, by subject."""

from . import (
    activations,
    attention,
    compiled,
    convolution,
    deep,
    embedding,
    norms,
    quantised_products,
    quantisers,
    ragged,
    recurrences,
    selections,
    softmaxes,
)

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
        quantisers,
        quantised_products,
        ragged,
        selections,
    )
    for entry in subject.ENTRIES
]
