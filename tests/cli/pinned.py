"""For the tests of tests/release, which has a folder of what each release wrote or accepted."""

import hashlib
import json
import subprocess

from conftest import ROOT

RELEASES = ROOT / "tests/release"
CACHES = {"__pycache__", ".ruff_cache"}
QUICK = ("--cases", 130, "--max-cells", 4096, "--jobs", 1)


def load(file):
    return json.loads(file.read_text())


def assert_keeps(new, old, but=(), at=""):
    """All of `old` is in `new`, which may have more keys. Keys in `but` need only be there."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{at}/{key}"
            if key not in but:
                assert_keeps(new[key], value, but, f"{at}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), at
        for i, value in enumerate(old):
            assert_keeps(new[i], value, but, f"{at}/{i}")
    else:
        assert new == old, at


def statuses(laws):
    return {name: law["status"] for name, law in laws.items()}


def compile_c(kernlaw, *arguments):
    flags = ["-O1", "-ffp-contract=off", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, *arguments, "-o", "subject.so"], cwd=kernlaw.folder, check=True)


def assert_unedited(release, digest_of_sums):
    def digest(file):
        return hashlib.sha256(file.read_bytes()).hexdigest()

    sums = release / "SHA256SUMS"
    assert digest(sums) == digest_of_sums
    listed = {name: value for value, name in map(str.split, sums.read_text().splitlines())}
    files = [file for file in release.rglob("*") if file.is_file() and not CACHES.intersection(file.parts)]
    assert {str(file.relative_to(release)): digest(file) for file in files if file != sums} == listed


def assert_shards_merge(kernlaw, release, but=()):
    """To the report that the release made of them, and with whole cases. Keys in `but` need only be there."""
    kernlaw("merge", "shards/1", "shards/2", "--out", "out", status=1)
    report = kernlaw.report()
    released = load(release / "shards/merged.json")
    assert_keeps(report, released, but=("kernlaw", "format", "seconds", "laws", *but))

    def key(law):
        return law["name"], law.get("dtype", "float32")

    laws = {key(law): law for law in report["laws"]}
    assert laws.keys() == set(map(key, released["laws"]))
    for old in released["laws"]:
        law = laws[key(old)]
        assert_keeps(law, old, but=("uncovered", *but), at=old["name"])
        if old["counterexample"]:
            stored = load(release / "shards/1" / old["counterexample"]["file"])
            assert_keeps(load(kernlaw.case(law)), stored, but=("format",), at=old["name"])
