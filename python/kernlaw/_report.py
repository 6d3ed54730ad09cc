"""What a check found."""

import html
from typing import Any


class Report:
    """What `check` gives. It prints as a summary, and in a notebook it draws itself.

    `data` is report.json, as docs/formats.md describes it, and `html` is the whole page.
    """

    def __init__(self, data: dict[str, Any], page: str) -> None:
        self.data = data
        self.html = page

    @classmethod
    def of_several(cls, reports: "list[Report]") -> "Report":
        """Of checks that passed. It has the laws and the summaries of all, and otherwise is the last."""
        laws = [law for report in reports for law in report.data["laws"]]
        summary = dict.fromkeys(line for report in reports for line in report.data["summary"])
        return cls(reports[-1].data | {"laws": laws, "summary": list(summary)}, reports[-1].html)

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
        return list(self.data["verdict_notes"])

    def _left_out(self) -> str:
        """What a pass does not cover, in one line."""
        openings = ("Not tried", "Note", "Excused", "Still failing")
        return " ".join(line for line in self.data["summary"] if line.startswith(openings))

    def __str__(self) -> str:
        laws = [law for law in self.data["laws"] if law["cases"]]
        lines = [f"{law['status']} {law['name']}[{law['dtype']}]: {law['outcome']}" for law in laws]
        # The other operations were never meant, and advice on the command's next step does not apply.
        lines += [line for line in self.data["summary"] if not line.startswith(("Not checked", "Next"))]
        return "\n".join([*lines, f"{self.data['verdict']}.", *self._notes()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        # In a frame, since the page has styles and a script of its own.
        style = "width:100%;height:32rem;border:0"
        page = html.escape(self.html)
        return f'<div><iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe></div>'
