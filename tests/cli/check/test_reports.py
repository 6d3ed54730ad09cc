import os
import re
import subprocess
from xml.etree import ElementTree

FAILING = (
    "--subject",
    "fault:sgd-tail-skipped",
    "--law",
    "sgd_update_*",
    "--law",
    "slice_cells",
    "--cases",
    100,
)


def rendered(kernlaw, fragment=""):
    """The page after its script has run in a browser."""
    url = (kernlaw.folder / "out/index.html").as_uri() + fragment
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    command = ["chromium", *flags, f"--user-data-dir={kernlaw.folder}/browser", "--dump-dom", url]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout


def test_page_shows_the_failure_and_filters(kernlaw):
    laws = kernlaw.check(*FAILING, status=1)
    page = rendered(kernlaw)
    assert (
        "Does not conform" in page
        and 'class="wrong"' in page
        and "! uncovered" not in page[: page.index("<h2>")]
    )
    assert f">{len(laws)} shown<" in page
    assert ">1 shown<" in rendered(kernlaw, "#status=failed&text=cells")
    assert not re.search(r"\b(src|href)=", page)


def test_junit_counts_match_the_report(kernlaw):
    laws = kernlaw.check(*FAILING, status=1)
    suite = ElementTree.parse(kernlaw.folder / "out/junit.xml").find("testsuite")
    assert int(suite.get("tests")) == len(suite.findall("testcase")) == len(laws)
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == [name for name, law in laws.items() if law["status"] == "failed"]
    assert "`sgd_update_cells`" in (kernlaw.folder / "out/summary.md").read_text()


def test_junit_is_not_green_when_a_requirement_went_unchecked(kernlaw):
    kernlaw.check("--subject", "impl", "--law", "slice_cells", "--cases", 5, "--require", "bmm", status=1)
    assert "bmm is required" in ElementTree.parse(kernlaw.folder / "out/junit.xml").find(".//error").text


def test_a_subjects_text_stays_text(kernlaw):
    name = os.fsdecode(b"<script>alert(1)<!--]]>`|\x01\xff.py")
    nasty = b"</pre></script><script>document.title='run'</script>]]>\xff\xed\xa0\x80\x00\x1b[0m"
    (kernlaw.folder / name).write_text(
        f"import os\ndef add(a, b):\n    os.write(2, {nasty!r})\n    raise KeyError({nasty!r})\n"
    )
    kernlaw.check("--subject", name, "--law", "add_cells", "--cases", 5, status=1)
    assert "\x1b" not in kernlaw.last.stdout
    assert (
        "<script>document.title"
        in ElementTree.parse(kernlaw.folder / "out/junit.xml").find(".//failure").text
    )
    assert "<script" not in (kernlaw.folder / "out/summary.md").read_text()
    (kernlaw.folder / "out/index.html").read_text(encoding="utf-8")
    page = rendered(kernlaw)
    assert (
        page.count("<script") == 1
        and "<title>kernlaw: Does not conform</title>" in page
        and ">1 shown<" in page
    )
