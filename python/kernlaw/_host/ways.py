"""The ways in which each call of a kernel is made. The checker judges the worst answer."""

from __future__ import annotations

from typing import NamedTuple

from .arrays import NumpyArrays
from .loading import Offer


class Way(NamedTuple):
    takes_out: bool
    on_side_stream: bool
    #: Completes "the kernel was called". It is empty if there is no other way.
    phrase: str


def ways_of(offer: Offer, arrays: NumpyArrays) -> list[Way]:
    """The default stream comes first, since a call that compiles the kernel is too slow to race."""
    streams = {False: ""}
    if arrays.has_side_stream:
        streams = {
            False: "on the default stream",
            True: "on a side stream that was still writing its inputs, so it must launch on the current one",
        }
    outs = {takes_out: "with out" if takes_out else "without out" for takes_out in offer.ways}
    return [
        Way(takes_out, is_aside, f"{out if len(outs) > 1 else ''} {stream}".strip())
        for is_aside, stream in streams.items()
        for takes_out, out in outs.items()
    ]
