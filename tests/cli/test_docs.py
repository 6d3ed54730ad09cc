"""Holds the docs, and the list of tuned sizes that are tested, to the sources."""

import re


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
    tested = set(re.findall(r"tuning::(\w+)", (root / "tests/laws/spec/tuned_calls.hpp").read_text()))
    # The number of splits is an argument of the builds, which their own laws draw.
    assert names - tested == {"split_levels"}


def test_only_the_oracle_sees_formulas(root):
    hidden = re.compile(r"oracle/.*/(formula|evaluate|word_set|any_order)\.hpp")

    def includes(path):
        return re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE)

    def leaks(header):
        path = root / header if header.startswith("oracle/") else root / "oracle/include" / header
        return path.is_file() and (hidden.fullmatch(header) or any(map(leaks, includes(path))))

    assert leaks("oracle/models/builders.hpp")
    folders = ["laws", "subjects", "runner", "tools", "examples"]
    outside = [path for folder in folders for path in (root / folder).rglob("*.[ch]pp")]
    assert root / "laws/engine/probe.cpp" in outside
    assert [(path, header) for path in outside for header in includes(path) if leaks(header)] == []
