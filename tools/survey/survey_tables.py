"""The tables of docs/findings.md."""

from collections import defaultdict
from collections.abc import Iterable

from survey_library import Law, Library

TYPES = ("float32", "bfloat16", "float16")
HEADINGS = {
    "bug": "Confirmed bugs",
    "accuracy": "Less accurate than the formula",
    "convention": "Conventions",
}


def table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    head = list(columns)
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def names(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in sorted(items))


class Standing:
    """Each operation in one type, by the worst that its own laws found in any run."""

    def __init__(self, laws: list[Law]) -> None:
        checked, inconclusive = set(), set()
        self.departing: set[str] = set()
        self.needs: dict[str, set[str]] = defaultdict(set)
        for law in laws:
            # A law that relates several operations does not say which of them is wrong.
            if len(law["through"]) != 1:
                continue
            operation, status = law["through"][0], law["status"]
            if status in ("failed", "flaky") and law["explained_by"]:
                self.needs[operation].update(law["explained_by"])
            elif status in ("failed", "flaky"):
                self.departing.add(operation)
            elif status == "inconclusive":
                inconclusive.add(operation)
            elif status == "passed" and law["name"] == f"{operation}_cells":
                calls = law["substantial"].get(operation, {"judged": 0, "declined": 0})
                if calls["judged"] > calls["declined"]:
                    checked.add(operation)
        self.needs = {name: needs for name, needs in self.needs.items() if name not in self.departing}
        self.conforming = checked - inconclusive - self.departing - set(self.needs)

    def counts(self) -> str:
        return f"{len(self.conforming)} / {len(self.needs)} / {len(self.departing)}"


def standing_tables(results: list[tuple[Library, list[Law]]]) -> str:
    overview, details = [], []
    for library, laws in results:
        standings = {name: Standing([law for law in laws if law["dtype"] == name]) for name in TYPES}
        cases = sum(law["cases"] + (law.get("sizes") or {}).get("cases", 0) for law in laws)
        bugs = sum(finding.kind == "bug" for finding in library.findings)
        link = f"[{library.title}](../tools/survey/libraries/{library.name}.toml)"
        overview.append([link, *(standing.counts() for standing in standings.values()), f"{cases:,}", bugs])
        needs: dict[str, set[str]] = defaultdict(set)
        for standing in standings.values():
            for operation, freedoms in standing.needs.items():
                for freedom in freedoms:
                    needs[freedom].add(operation)
        in_float32 = standings["float32"].departing
        in_16_bits = (standings["bfloat16"].departing | standings["float16"].departing) - in_float32
        departing = [names(in_float32), f"In 16 bits: {names(in_16_bits)}" if in_16_bits else ""]
        needing = [f"**{freedom}**: {names(needs[freedom])}" for freedom in sorted(needs)]
        details.append([library.title, "<br>".join(needing), "<br>".join(filter(None, departing))])
    return (
        table(["Library", *TYPES, "Cases", "Bugs"], overview)
        + "\n"
        + table(["Library", "Conform with a further freedom", "Depart"], details)
    )


def finding_tables(libraries: list[Library]) -> str:
    text = ""
    for kind, heading in HEADINGS.items():
        found = [(each, finding) for each in libraries for finding in each.findings if finding.kind == kind]
        columns = ["Library", "What happens"]
        rows = [[library.title, " ".join(finding.what.split())] for library, finding in found]
        if kind == "bug":
            columns.append("Public report")
            for row, (_, finding) in zip(rows, found, strict=True):
                row.append(finding.report or "None found")
        text += f"\n## {heading} ({len(rows)})\n\n{table(columns, rows)}"
    return text
