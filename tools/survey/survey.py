"""Checks each library, sorts every failure, confirms each finding without kernlaw, and prints the tables.

The status is 1 if a run is missing, a failure is not sorted, or a finding is not confirmed.
"""

import argparse
import sys

from survey_kernels import kernel_tables, outcomes_of
from survey_library import ROOT, Law, Library, libraries, unexplained
from survey_runs import Environment, folder_of, report_of
from survey_tables import finding_tables, standing_tables

PAGE = ROOT / "docs/findings.md"
MARK = "<!-- scripts/survey --write-page writes the rest. -->\n"


def survey(library: Library, options: argparse.Namespace, problems: list[str]) -> list[Law]:
    environment = Environment(library)
    environment.install()
    if library.kernels:
        environment.check_kernels(options.resume)
    laws = []
    for run in library.runs:
        if not (options.resume and report_of(library, run)):
            print(f"survey: {library.title}, {run.name}", file=sys.stderr)
            environment.check(run)
        report = report_of(library, run)
        if report is None:
            problems.append(f"The run did not end. See {folder_of(library, run)}/log.txt")
            continue
        laws += report["laws"]
        problems += [
            f"Not sorted, in {library.title}'s run {run.name}: {law['counterexample']['text']}"
            for law in unexplained(report["laws"])
            if library.finding_of(law) is None
        ]
    problems += [
        f"Not confirmed in {library.title}: {finding.what}"
        for finding in library.findings
        if finding.can_be_confirmed_here() and not environment.confirms(finding)
    ]
    return laws


def main() -> int:
    known = libraries()
    parser = argparse.ArgumentParser("scripts/survey", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="LIBRARY", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--resume", action="store_true", help="keep the finished runs in build/survey")
    parser.add_argument("--write-page", action="store_true", help="put the tables into docs/findings.md")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no library {unknown.pop()}; there are {', '.join(known)}")
    if options.names and options.write_page:
        parser.error("the page needs every library")

    chosen = [known[name] for name in options.names or known]
    problems: list[str] = []
    results = [(library, survey(library, options, problems)) for library in chosen]
    outcomes = [(library, outcomes_of(library, problems)) for library in chosen if library.kernels]
    standings = [(library, laws) for library, laws in results if library.runs]
    tables = standing_tables(standings) if standings else ""
    tables += (kernel_tables(outcomes) if outcomes else "") + finding_tables(chosen)
    print(tables)
    for problem in problems:
        print(problem, file=sys.stderr)
    if options.write_page and not problems:
        PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + "\n" + tables)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
