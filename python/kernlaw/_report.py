"""What a check found."""

from __future__ import annotations

import html
import json
from pathlib import Path
from typing import Any

from ._errors import in_keywords


class Report:
    """What `check` gives. It prints as a summary, and in a notebook it draws itself.

    `data` is report.json, as docs/formats.md describes it, and `html` is the whole page.
    """

    def __init__(self, folder: Path) -> None:
        self.data: dict[str, Any] = json.loads((folder / "report.json").read_bytes())
        self.html = (folder / "index.html").read_text(encoding="utf-8")

    @property
    def conforms(self) -> bool:
        return bool(self.data["exit_status"] == 0)

    def _failures(self) -> list[dict[str, Any]]:
        """The laws with a counterexample. One that no freedom explains comes first, and then a small one."""
        failed = [law for law in self.data["laws"] if law["counterexample"]]
        return sorted(
            failed,
            key=lambda law: (
                bool(law["explained_by"]),
                not law["name"].endswith("_cells"),
                law["counterexample"]["cells"],
            ),
        )

    def _notes(self) -> list[str]:
        return [in_keywords(note) for note in self.data["verdict_notes"]]

    def __str__(self) -> str:
        laws = [law for law in self.data["laws"] if law["cases"]]
        lines = [f"{law['status']} {law['name']}[{law['dtype']}]: {law['outcome']}" for law in laws]
        # The other operations were never meant, and advice on the command's next step does not apply.
        lines += [
            in_keywords(line) for line in self.data["summary"] if not line.startswith(("Not checked", "Next"))
        ]
        return "\n".join([*lines, f"{self.data['verdict']}.", *self._notes()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # In a frame, since the page has styles and a script of its own.
        style = "width:100%;height:32rem;border:0"
        page = html.escape(self.html)
        return f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe></div>'
