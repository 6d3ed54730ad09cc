"""Samples mutants of impl/, builds them into one program, runs the laws on each, and keeps the score."""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sites import Site, find_sites, mutant_at, with_switches

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
WORK = BUILD / "mutation"
EQUIVALENT = Path(__file__).with_name("equivalent.toml")
# docs/audit.md says why.
LEFT_OUT = {"parallel.cpp", "simd.cpp", "kernels.cpp", "product_tiling.cpp", "float_mode.hpp", "tuning.hpp"}
SOURCES = sorted(path for path in (ROOT / "impl").rglob("*.[ch]pp") if path.parent.name != "kernlaw")
MODULES = ["laws", "generators", "oracle", "formulas", "core"]
LIBRARIES = ["-lrapidcheck", "-lhwy", "-ltbb", "-lmpfr", "-lgmpxx", "-lgmp", "-lfmt", "-pthread"]
# A switch makes a literal a variable, which braces would refuse to convert.
FLAGS = ["-std=c++20", "-DNDEBUG", "-march=native", "-DHWY_COMPILE_ONLY_STATIC", "-ffp-contract=off", "-w"]
FLAGS += ["-Wno-narrowing", *(f"-I{ROOT / folder}" for folder in ("", "core/include", "impl/include"))]
COMPILER = [*(["ccache"] if shutil.which("ccache") else []), "g++", "-O1"]
TARGET_PERCENT = 95


def say(text: str) -> None:
    print(f"mutate: {text}", file=sys.stderr, flush=True)


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def write_unit(path: Path, impl: Path) -> Path:
    """All of impl/ as one translation unit, so that the libraries' headers are read once."""
    sources = [ROOT / "tools/mutation/switch.hpp", *sorted(impl.rglob("*.cpp"))]
    path.write_text("".join(f'#include "{source}"\n' for source in sources))
    return path


def shuffled_sites(seed: int) -> list[Site]:
    """Ordered by a hash of their names, so that an edit of impl/ leaves the rest of a sample as it is."""
    files = {path: path.name for path in SOURCES if path.name not in LEFT_OUT}
    sites = find_sites(write_unit(WORK / "plain.cpp", ROOT / "impl"), FLAGS, files)
    return sorted(sites, key=lambda site: hashlib.sha256(f"{seed} {site.file} {site.text}".encode()).digest())


def compile_mutants(sample: list[Site]) -> dict[int, Site]:
    """Compiles a copy of impl/ with a switch at each site, and gives those that the compiler took."""
    mutants = dict(enumerate(sample))
    copy = WORK / "impl"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(ROOT / "impl", copy)
    while True:
        switched = {}
        for path in SOURCES:
            own = {number: site for number, site in mutants.items() if site.file == path.name}
            switched[path.name] = with_switches(path.read_text("latin-1"), own)
            (WORK / path.relative_to(ROOT)).write_text(switched[path.name], "latin-1")
        unit = write_unit(WORK / "mutated.cpp", copy)
        command = [*COMPILER, f"-I{WORK}", *FLAGS, "-c", str(unit), "-o", str(WORK / "mutated.o")]
        compiled = subprocess.run(command, capture_output=True, text=True)
        if compiled.returncode == 0:
            return mutants
        places = re.findall(r"impl/(?:\w+/)*([\w.-]+):(\d+):(\d+): error", compiled.stderr)
        refused = {mutant_at(switched[file], int(line), int(column)) for file, line, column in places}
        if refused <= {None}:
            raise RuntimeError(f"the copy of impl/ does not compile:\n{compiled.stderr}")
        for number in sorted(number for number in refused if number is not None):
            site = mutants.pop(number)
            say(f"does not compile: {site.file}:{site.line}: {site.text}")


def link_driver() -> None:
    if not (BUILD / "CMakeCache.txt").exists():
        run("cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja")
    run("cmake", "--build", BUILD, "--target", "kernlaw_laws")
    includes = [f"-I{ROOT / module / 'include'}" for module in MODULES]
    run(*COMPILER, *FLAGS, *includes, "-c", ROOT / "tools/mutation/driver.cpp", "-o", WORK / "driver.o")
    archives = [BUILD / module / f"libkernlaw_{module}.a" for module in MODULES]
    group = ["-Wl,--start-group", *map(str, archives), "-Wl,--end-group"]
    run("g++", WORK / "driver.o", WORK / "mutated.o", *group, *LIBRARIES, "-o", WORK / "driver")


def record_coverage(sampled: int, cases: int) -> Path:
    """The file of which cases reach which site. It is kept for as long as the program stays the same."""
    path = WORK / f"coverage-{hashlib.sha256((WORK / 'driver').read_bytes()).hexdigest()[:16]}-{cases}"
    if not path.exists():
        say("running the laws with no mutant on")
        for stale in WORK.glob("coverage-*"):
            stale.unlink()
        run(WORK / "driver", "coverage", WORK / "coverage-unfinished", str(sampled), str(cases))
        (WORK / "coverage-unfinished").rename(path)
    return path


def fates(reach: Path, cases: dict[int, int]) -> Iterator[tuple[int, bool, str]]:
    """For each mutant: its number, whether it was caught, and the details."""
    mutants = [f"{number}:{count}" for number, count in cases.items()]
    command = [str(WORK / "driver"), "test", str(reach), *mutants]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as driver:
        for line in driver.stdout or ():
            number, fate, details = line.rstrip().split(" ", 2)
            yield int(number), fate == "caught", details
    if driver.returncode != 0:
        raise RuntimeError("the driver failed")


def equivalent_mutants(sites: list[Site]) -> set[tuple[str, str]]:
    tables = tomllib.loads(EQUIVALENT.read_text())
    listed = {(file, text) for file, reasons in tables.items() for text in reasons}
    for file, text in sorted(listed - {(site.file, site.text) for site in sites}):
        say(f"{EQUIVALENT.name} lists a mutant that impl/ does not have: {file}: {text}")
    return listed


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Counts the mutants of impl/ that the laws catch.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=1, help="chooses the sample of sites")
    parser.add_argument("--sites", type=positive, default=200, help="the size of the sample")
    parser.add_argument("--cases", type=positive, default=10_000, help="cases of each law")
    parser.add_argument(
        "--equivalent-cases", type=positive, default=256, help="the same for a mutant listed as equivalent"
    )
    return parser.parse_args()


def campaign(options: argparse.Namespace) -> bool:
    WORK.mkdir(parents=True, exist_ok=True)
    sites = shuffled_sites(options.seed)
    equivalent = equivalent_mutants(sites)
    sample = sites[: options.sites]
    say(f"compiling {len(sample)} of {len(sites)} sites")
    mutants = compile_mutants(sample)
    link_driver()
    listed = {number for number, site in mutants.items() if (site.file, site.text) in equivalent}
    cases = {number: options.equivalent_cases if number in listed else options.cases for number in mutants}
    score: Counter[str] = Counter()
    for number, caught, details in fates(record_coverage(len(sample), options.cases), cases):
        if number in listed:
            fate = "mislabelled" if caught else "equivalent"
        else:
            fate = "caught" if caught else "surviving"
        score[fate] += 1
        score["tuned"] += caught and "tuned call" in details
        site = mutants[number]
        print(f"{fate} ({details}) {site.file}:{site.line}: {site.text}", flush=True)
    hits = score["caught"] + score["mislabelled"]
    distinct = hits + score["surviving"]
    share = f"{hits / distinct:.1%}" if distinct else "none"
    print(
        f"{len(mutants)} mutants: {hits} caught ({score['tuned']} only by the tuned calls), "
        f"{score['equivalent']} equivalent, "
        f"{score['surviving']} surviving; {share} of those not equivalent caught"
    )
    if score["mislabelled"]:
        say(f"{score['mislabelled']} caught mutants are wrongly listed in {EQUIVALENT.name}")
    return distinct > 0 and 100 * hits >= TARGET_PERCENT * distinct and not score["mislabelled"]


def main() -> int:
    try:
        return 0 if campaign(parse_options()) else 1
    except (RuntimeError, OSError, subprocess.CalledProcessError, tomllib.TOMLDecodeError) as error:
        say(str(error))
        return 2
