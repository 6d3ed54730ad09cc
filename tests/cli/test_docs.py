"""Holds the docs, and the list of tuned sizes that are tested, to the sources."""

import re

from kernlaw._options import CheckOptions


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(root):
    for page in [root / "README.md", *(root / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def test_the_readme_lists_every_page(root):
    listed = re.findall(
        r"\(docs/([\w-]+\.md)\)", (root / "README.md").read_text().partition("## The manual")[2]
    )
    assert set(listed) == {page.name for page in (root / "docs").glob("*.md")}


def test_pages_that_the_sources_name_exist(root):
    kinds = (".py", ".cpp", ".hpp", ".h")
    folders = [
        "audit",
        "core",
        "formulas",
        "generators",
        "impl",
        "laws",
        "oracle",
        "python",
        "runner",
        "subjects",
        "tools",
    ]
    files = [file for folder in folders for file in (root / folder).rglob("*") if file.suffix in kinds]
    named = {(file, page) for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named and [(file, page) for file, page in named if not (root / page).exists()] == []


def test_every_option_and_keyword_is_described(root, kernlaw):
    options = set(re.findall(r"^  (--[\w-]+)", kernlaw("check", "--help").stdout, re.MULTILINE))
    assert options and options <= set(re.findall(r"`(--[\w-]+)", (root / "docs/commands.md").read_text()))
    described = (root / "docs/python.md").read_text() + (root / "docs/subjects.md").read_text()
    assert set(CheckOptions.__annotations__) <= set(re.findall(r"`(\w+)", described))


def test_every_shipped_formula_is_listed(root):
    files = (root / "formulas/library").glob("*.kl")
    shipped = {name for file in files for name in re.findall(r"^operation (\w+)", file.read_text(), re.M)}
    table = (root / "docs/formulas.md").read_text().partition("## The language")[0]
    assert shipped == set(re.findall(r"`(\w+)\(", table))
    assert f"the {len(shipped)} " in " ".join(table.split())


def test_every_threshold_has_laws_on_both_sides(root):
    names = set(re.findall(r"constexpr \S+ (\w+) =", (root / "impl/tuning.hpp").read_text()))
    tested = set(re.findall(r"tuning::(\w+)", (root / "tests/laws/spec/tuned_calls.hpp").read_text()))
    # The number of splits is an argument of the builds, which their own laws draw.
    assert names - tested == {"split_levels"}


def test_only_the_oracle_sees_cell_expressions(root):
    hidden = re.compile(r"oracle/.*/(cell_expr|evaluate|word_set|any_order)\.hpp")

    def includes(path):
        return re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE)

    def leaks(header):
        path = root / header if header.startswith("oracle/") else root / "oracle/include" / header
        return path.is_file() and (hidden.fullmatch(header) or any(map(leaks, includes(path))))

    assert leaks("oracle/bit_exact/models/builders.hpp")
    folders = ["laws", "subjects", "runner", "tools", "examples"]
    outside = [path for folder in folders for path in (root / folder).rglob("*.[ch]pp")]
    assert root / "laws/engine/probe.cpp" in outside
    assert [(path, header) for path in outside for header in includes(path) if leaks(header)] == []
