"""What the checks of a library's kernels against its own references found, and their tables."""

import json
from dataclasses import dataclass

from survey_library import Finding, Library
from survey_runs import FOLDER
from survey_tables import table

VERDICTS = {"bug": "a bug", "accuracy": "less accurate", "convention": "another convention"}


@dataclass(frozen=True)
class Outcome:
    name: str
    lines: int
    #: How often it did not pass, and its check was loosened.
    rounds: int
    has_passed: bool
    #: Of each round that did not pass: what kernlaw said, and the finding that accounts for that.
    failures: list[tuple[str, Finding | None]]

    @property
    def verdict(self) -> str:
        found = [VERDICTS[finding.kind] if finding else "not sorted" for _, finding in self.failures]
        return ", then ".join([*dict.fromkeys(found), *["passes"] * self.has_passed])


def outcomes_of(library: Library, problems: list[str]) -> list[Outcome]:
    folder = FOLDER / library.name
    listing = folder / "kernels.txt"
    names = listing.read_text().split() if listing.exists() else []
    ended = [name for name in names if (folder / f"{name}.json").exists()]
    if not names or ended != names:
        problems.append(f"Some checks did not end. See {folder}/log.txt")
    outcomes = []
    for name in ended:
        stored = json.loads((folder / f"{name}.json").read_text())
        texts = [one["text"] for one in stored["rounds"] if one["verdict"] != "passed"]
        failures = [
            (text, next((one for one in library.findings if one.matches(name, text)), None)) for text in texts
        ]
        problems += [
            f"Not sorted, in {library.title}'s {name}: {text}" for text, found in failures if not found
        ]
        rounds = len(stored["rounds"]) - 1
        outcomes.append(Outcome(name, stored["lines"], rounds, len(texts) == rounds, failures))
    return outcomes


def kernel_tables(results: list[tuple[Library, list[Outcome]]]) -> str:
    overview, rows = [], []
    for library, outcomes in results:
        at_once = [one for one in outcomes if not one.failures]
        link = f"[{library.title}](../tools/survey/kernels/{library.kernels}.py)"
        overview.append(
            [link, len(outcomes), len(at_once), ", ".join(f"`{one.name}` ({one.lines})" for one in at_once)]
        )
        rows += [
            [library.title, f"`{one.name}`", one.lines, one.rounds, one.verdict]
            for one in outcomes
            if one.failures
        ]
    return (
        "\n## Triton kernels against their own references\n\n"
        + table(
            ["Library", "Kernels", "Pass at the first try", "Which those are, with the lines that each took"],
            overview,
        )
        + "\n"
        + table(["Library", "Kernel", "Lines", "Rounds of loosening", "Verdict"], rows)
    )
