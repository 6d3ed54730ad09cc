"""Runs a reference for the program, during a check.

The program asks for a call's recording, or for one run of the model kernel on it. A request lists the call's
arguments, and the float32 words of each tensor follow it.
"""

from __future__ import annotations

import functools
import json
import socket
from typing import Any

import numpy as np
import torch

from .._host.errors import summary
from .._messages import Arrays, receive_text, send_message
from .cells import converted
from .definition import Definition
from .forks import ForkedRecording
from .outline import outline_of
from .recording import Recording
from .refusals import line_of
from .tape import Unrecordable

#: As many as a kernel must answer, if it declines most calls.
FEWEST_TAKEN = 10


class ReferenceServer:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.document = dict(definition.document)
        small = Recording(
            functools.partial(definition.staged, definition.ordinary(definition.free_axes)),
            True,
            definition.allowed,
        )
        self.document["outline"] = outline_of(definition, small.tape)
        if small.why_no_formula:
            self.document["notes"] = [
                *self.document["notes"],
                f"The cells have no bound: {small.why_no_formula}.",
            ]
        #: The latest call, as it came, and its recording. The model kernel's runs come in a row.
        self.latest: tuple[object, Recording | None] = None, None
        #: How many cases the reference has raised on, and the latest of those errors.
        self.discarded = 0
        self.latest_error: Exception | None = None
        #: The hashes of the first few calls that it took. The laws repeat some, such as the examples.
        self.taken: set[int] = set()

    def has_taken_too_few(self) -> bool:
        """Whether the reference raised on nearly every case, so that a pass would show next to nothing."""
        return len(self.taken) < FEWEST_TAKEN and 2 * len(self.taken) < self.discarded

    def reasons_for_no_verdict(self) -> list[str]:
        if not (error := self.latest_error):
            return []
        return [f"The reference raised on {self.discarded} cases, as with {summary(error)}{line_of(error)}"]

    def send_definition(self, link: socket.socket) -> None:
        arrays = Arrays()
        document = dict(self.document)
        if self.definition.examples is not None:
            document["examples"] = [
                arrays.add(value) if isinstance(value, torch.Tensor) else value
                for value in self.definition.examples
            ]
        send_message(link, {"definition": document}, arrays)

    def record(self, arguments: list[Any], words: list[bytearray], with_steps: bool) -> Recording | None:
        """None if the reference raises, which discards the case."""
        cells = iter(words)
        flat = [
            converted(
                torch.from_numpy(np.frombuffer(next(cells), np.float32)), getattr(torch, argument["dtype"])
            ).view(argument["shape"])
            if isinstance(argument, dict)
            else argument
            for argument in arguments
        ]
        try:
            recording = ForkedRecording(
                functools.partial(self.definition.staged, flat), with_steps, self.definition.allowed
            )
        except Unrecordable:
            raise
        except Exception as error:
            self.discarded += 1
            self.latest_error = error
            return None
        if len(self.taken) < FEWEST_TAKEN:
            self.taken.add(hash((str(arguments), *map(bytes, words))))
        return recording

    def answer(self, link: socket.socket) -> None:
        """Answers one request. Raises EOFError if the program has closed the socket."""
        request = json.loads(receive_text(link))
        arguments = request["arguments"]
        words = [receive_text(link) for argument in arguments if isinstance(argument, dict)]
        if request["ask"] == "record" or self.latest[0] != (arguments, words):
            self.latest = None, None  # Its memory is needed.
            self.latest = (arguments, words), self.record(arguments, words, request.get("with_steps", False))
        recording = self.latest[1]
        if recording is None:
            send_message(link, {}, Arrays())
        elif request["ask"] == "noisy_run":
            send_message(link, {}, Arrays(recording.noisy_run(request["run"], request["allowed"])))
        else:
            arrays = Arrays()
            send_message(link, recording.message(arrays), arrays)
