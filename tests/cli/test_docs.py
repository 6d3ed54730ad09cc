"""Holds the docs, and the list of tuned sizes that are tested, to the sources."""

import re


def test_operations_page_has_every_signature(root):
    table = (root / "core/operations.def").read_text()
    rows = re.findall(r"^OPERATION\((\w+), \((.*)\), \((.*)\)\)$", table, re.MULTILINE)
    assert len(rows) == table.count("\nOPERATION(")
    defined = {
        name: (re.findall(r'"(\w+)"', parameters), re.findall(r"\w+", results))
        for name, parameters, results in rows
    }
    page = (root / "docs/operations.md").read_text()
    documented = {
        name: (parameters.split(", "), re.findall(r"\w+", results))
        for calls, results in re.findall(r"^\| (`.*?) \|(.*?)\|", page, re.MULTILINE)
        for name, parameters in re.findall(r"`(\w+)\((.*?)\)`", calls)
    }
    assert documented == defined


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(root):
    for page in [root / "README.md", *(root / "docs").glob("*.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def test_every_threshold_has_laws_on_both_sides(root):
    names = set(re.findall(r"constexpr \S+ (\w+) =", (root / "impl/tuning.hpp").read_text()))
    tested = set(re.findall(r"tuning::(\w+)", (root / "tests/laws/tuned_calls.hpp").read_text()))
    # The number of splits is an argument of the builds, which their own laws draw.
    assert names - tested == {"split_levels"}
