"""Finds the places in C++ source that can be mutated, and writes a source with a switch at each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clang import cindex

OPERATORS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&",
    "+": "-", "-": "+", "*": "/", "/": "*", "%": "/", "+=": "-=", "-=": "+=", "*=": "/=", "/=": "*=",
}  # fmt: skip
FUNCTIONS = {
    "std::min": "std::max", "std::max": "std::min",
    "hn::Add": "hn::Sub", "hn::Sub": "hn::Add", "hn::Mul": "hn::Div", "hn::Div": "hn::Mul",
}  # fmt: skip
# These rely on clang-format, which puts spaces round a comparison and none before template arguments.
COMPILE_TIME = re.compile(
    r"(?:\w|template )<(?:[^<>;]|<[^<>;]*>)*>"
    r"|if constexpr \([^()]*\)|constexpr [^;(]*[={][^;]*;|^template .*\nconstexpr (?:.*\n)*?\}"
    r"|static_assert[^;]*;|case [^:]*:|(?:HWY_UNROLL|alignas)\(\w+\)|(?:float|>) \w+(?:\[[^]]*\])+;"
    r"|__builtin_prefetch\([^;]*;",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Site:
    """The expression text[start:end], in which the token at `at` changes from `old` to `new`."""

    file: str
    start: int
    end: int
    at: int
    old: str
    new: str
    # GMP gives each operator a type of its own, so both branches are converted to this one.
    common_type: str = ""
    line: int = 0
    # The source line with the change marked in it. With the file, it names the mutant.
    text: str = ""


def span(cursor: Any) -> tuple[int, int]:
    extent = cursor.extent
    return extent.start.offset, extent.end.offset


def site_at(cursor: Any, file: str, source: str) -> Site | None:
    start, end = span(cursor)
    text = source[start:end]
    kind = cursor.kind.name
    if kind == "INTEGER_LITERAL":
        literal = re.fullmatch(r"(\d{1,3})(U?)", text)
        return literal and Site(file, start, end, start, text, f"{int(literal[1]) + 1}{literal[2]}")
    if kind not in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR", "CALL_EXPR", "UNEXPOSED_EXPR"):
        return None
    call = re.match(r"([\w:]+)(<\w+>)?\(", text)
    parts = sorted(span(child) for child in cursor.get_children())
    if call and call[1] in FUNCTIONS and kind == "CALL_EXPR" and parts[0] == (start, start + call.end() - 1):
        return Site(file, start, end, start, call[1], FUNCTIONS[call[1]])
    if len(parts) < 2 or parts[0][0] != start or parts[-1][1] != end:
        return None
    operator = source[parts[0][1] : parts[-1][0]].strip()
    if operator not in OPERATORS:
        return None
    gmp = re.match(r"(?:const )?__gmp_expr<__mp([qz])", cursor.type.get_canonical().spelling)
    at = source.index(operator, parts[0][1])
    return Site(file, start, end, at, operator, OPERATORS[operator], f"mp{gmp[1]}_class" if gmp else "")


def descendants(cursor: Any) -> Iterator[Any]:
    for child in cursor.get_children():
        try:
            is_expression = child.kind.is_expression()
        except ValueError:  # The bindings lack names for a few kinds of node, none of them a site.
            is_expression = False
        if is_expression:
            yield child
        yield from descendants(child)


def named(sites: list[Site], source: str) -> Iterator[Site]:
    seen: Counter[str] = Counter()
    for site in sorted(sites, key=lambda site: site.at):
        before = source[source.rfind("\n", 0, site.at) + 1 : site.at]
        after = source[site.at + len(site.old) : source.index("\n", site.at)]
        text = f"{before}`{site.old} to {site.new}`{after}".strip()
        seen[text] += 1
        suffix = f" #{seen[text]}" if seen[text] > 1 else ""
        yield replace(site, line=source.count("\n", 0, site.at) + 1, text=text + suffix)


def find_sites(unit: Path, flags: list[str], files: dict[Path, str]) -> list[Site]:
    """The sites in those `files` (a path, and its name) that the translation unit includes."""
    parsed = cindex.Index.create().parse(str(unit), flags)
    errors = [str(found) for found in parsed.diagnostics if found.severity >= cindex.Diagnostic.Error]
    if errors:
        raise RuntimeError("clang cannot parse impl/:\n" + "\n".join(errors))
    # Latin-1 makes an index into the text the same as clang's offset in bytes.
    sources = {path: path.read_text("latin-1") for path in files}
    found: dict[Path, dict[int, Site]] = {path: {} for path in files}
    for top in parsed.cursor.get_children():
        path = Path(top.location.file.name if top.location.file else "")
        for cursor in descendants(top) if path in files else ():
            if cursor.extent.start.file is None or cursor.extent.start.file.name != str(path):
                continue
            if site := site_at(cursor, files[path], sources[path]):
                found[path].setdefault(site.at, site)
    sites: list[Site] = []
    for path, source in sources.items():
        fixed = [range(*match.span()) for match in COMPILE_TIME.finditer(source)]
        free = [site for at, site in found[path].items() if not any(at in part for part in fixed)]
        sites += named(free, source)
    return sites


def with_switches(source: str, mutants: dict[int, Site]) -> str:
    """The source with a run-time switch at each site, between comments that hold the mutant's number."""
    pending = sorted(mutants.items(), key=lambda item: (item[1].start, -item[1].end), reverse=True)

    def render(start: int, end: int) -> str:
        text = ""
        while pending and pending[-1][1].start < end:
            number, site = pending.pop()
            changed = source[site.start : site.at] + site.new + source[site.at + len(site.old) : site.end]
            text += source[start : site.start]
            text += f"/*<{number}*/(::kernlaw::mutation::is_on({number}) ? {site.common_type}({changed})"
            text += f" : {site.common_type}({render(site.start, site.end)}))/*{number}>*/"
            start = site.end
        return text + source[start:end]

    # A switch cannot stand in a constexpr function.
    return re.sub(r"(?<!>\n)^constexpr (?=[\w:]+ \w+\()", "inline ", render(0, len(source)), flags=re.M)


def mutant_at(switched: str, line: int, column: int) -> int | None:
    """The innermost mutant around a place in the result of with_switches."""
    lines = switched.split("\n")
    before = "\n".join([*lines[: line - 1], lines[line - 1][:column]])
    unclosed = [number for number in re.findall(r"/\*<(\d+)\*/", before) if f"/*{number}>*/" not in before]
    return int(unclosed[-1]) if unclosed else None
