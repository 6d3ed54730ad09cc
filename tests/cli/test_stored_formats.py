"""The stored files that seed the fuzz targets are still read as they were."""

import shlex


def test_a_stored_greeting_and_reply(kernlaw, root):
    fixtures = root / "tests/fixtures"
    files = shlex.join(str(fixtures / f"{name}-version-1.bin") for name in ("greeting", "reply"))
    subject = f"cmd:cat {files}; cat >/dev/null"
    done = kernlaw("replay", fixtures / "case-format-1.json", "--subject", subject, status=1)
    assert "p[8] is 7 (0x40e00000), and should be -1" in done.stdout


def test_a_stored_case_with_earlier_calls(kernlaw, root):
    case = root / "tests/fixtures/case-format-1-with-history.json"
    program = kernlaw("export", case, "--as", "python", status=0).stdout
    assert "Fraction(999, 1000)" in program and "strides=(-2,)" in program
    kernlaw("replay", case, "--subject", "impl", status=0)


def test_stored_arguments(kernlaw, root):
    arguments = (root / "tests/fixtures/arguments-sgd-step.txt").read_text().splitlines()
    text = kernlaw("eval", *arguments, status=0).stdout
    assert "[0, 0] = 13 (0x41500000)" in text and "[0, 1] = -1.25 (0xbfa00000)" in text
