"""One page for all the checks of a pytest run."""

from collections import Counter
from html import escape
from pathlib import Path

OPENING = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="kernlaw pytest">"""
STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 0 auto; padding: 1rem; }
summary { cursor: pointer; padding: .3rem 0; overflow-wrap: anywhere; }
details { border-top: 1px solid #8886; }
b { display: inline-block; width: 10rem; color: #d33; } b.good { color: #2a4; }
pre { white-space: pre-wrap; } iframe { width: 100%; height: 36rem; border: 1px solid #8886; }
"""


def is_replaceable(page: Path) -> bool:
    return not page.exists() or page.read_bytes().startswith(OPENING.encode())


def check_html(check: dict[str, str]) -> str:
    is_good = check["verdict"] == "Conforms"
    frame = f'<iframe sandbox="allow-scripts" loading="lazy" srcdoc="{escape(check["page"])}"></iframe>'
    report = f"<details><summary>Its report</summary>{frame}</details>" if check["page"] else ""
    verdict = f"<b{' class=good' if is_good else ''}>{escape(check['verdict'])}</b>"
    return (
        f"<details{'' if is_good else ' open'}>"
        f"<summary>{verdict} {escape(check['test'])}: {escape(check['title'])}</summary>"
        f"<pre>{escape(check['text'])}</pre>{report}</details>\n"
    )


def write_page(page: Path, checks: list[dict[str, str]]) -> None:
    ordered = sorted(checks, key=lambda check: (check["verdict"] == "Conforms", check["test"]))
    counts = Counter(check["verdict"] for check in ordered)
    heading = escape(
        "; ".join(f"{verdict}: {count}" for verdict, count in counts.items()) or "No check was run"
    )
    head = f"{OPENING}<title>kernlaw: {heading}</title><style>{STYLE}</style></head>"
    page.parent.mkdir(parents=True, exist_ok=True)
    body = f"<body><h1>{heading}</h1>\n{''.join(map(check_html, ordered))}</body></html>\n"
    page.write_text(head + body, encoding="utf-8", errors="replace")
