"""What the pytest plug-in tells a check, and learns from it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Context:
    #: These take the place of the check's own keywords.
    options: dict[str, Any] = field(default_factory=dict)
    #: Where the present test keeps its failing cases from one run to the next.
    store: Path | None = None
    #: A descriptor that the user sees, while standard error may be captured.
    terminal: int = 2
    #: For each check so far: its title, verdict, text and page, and what it left out. None outside pytest.
    checks: list[dict[str, str]] | None = None
    wants_pages: bool = False
    #: Whether advice names options as a command takes them, and not as keywords.
    advises_flags: bool = False
    count: int = 0


current = Context()
