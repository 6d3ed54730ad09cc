"""Starts a subject and answers the checker until its input ends."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

from .errors import CannotStart, require
from .wire import Channel

if TYPE_CHECKING:
    from .calls import Caller


def prepare(subject: str, table: str) -> tuple[Caller, dict[str, Any]]:
    # Everything of ours is imported before the user's folder joins the import path.
    require("numpy")
    from . import arrays, calls, details, loading, settings

    arrays.silence_warnings()
    module = loading.load(subject)
    offers = loading.offers(module, json.loads(table))
    operations = settings.declarations(module, offers)
    caller = calls.Caller(offers, settings.array_library(module))
    return caller, {"operations": operations, "details": details.gather() | settings.details(module)}


def serve(subject: str, table: str) -> None:
    channel = Channel()
    try:
        caller, greeting = prepare(subject, table)
    except CannotStart as error:
        channel.greet({"error": str(error)})
        sys.exit(2)
    channel.greet(greeting)
    while header := channel.read_header():
        fields, cells = header
        buffer = caller.buffer(cells)
        channel.read_into(buffer)
        channel.reply(fields[0], caller.answer(fields), buffer)
