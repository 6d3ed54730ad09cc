"""Why a reference is not followed, and at which of its lines."""

import linecache
import traceback
from types import FrameType

_OURS = __name__.rpartition(".")[0]


class Refusal(BaseException):
    """No `Exception`, so that a reference's own `except` cannot send the trace down another path."""


def is_users(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return not module.startswith(_OURS) and module.partition(".")[0] not in ("numpy", "scipy", "torch")


def place_of(error: BaseException) -> str:
    """The user's innermost line on the way to `error`, to end a message."""
    places = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_users(frame)]
    if not places:
        return ""
    frame, line = places[-1]
    file = frame.f_code.co_filename
    source = linecache.getline(file, line, frame.f_globals).strip()
    place = f'\n  File "{file}", line {line}, in {frame.f_code.co_name}'
    return f"{place}\n    {source}" if source else place
