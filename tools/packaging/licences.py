"""licences.py PREFIX FOLDER: collects the licences of the conda packages whose code is in the wheel."""

import json
import shutil
import sys
from pathlib import Path

# Both the shared libraries and those that are compiled into the program.
# utfcpp's package has no licence file, and its licence, Boost's, asks for no notice in compiled code.
LIBRARIES = [
    "cli11",
    "cpp-expected",
    "fmt",
    "gmp",
    "libboost-headers",
    "libgcc",
    "libhwy",
    "libstdcxx",
    "libzlib",
    "mpfr",
    "nlohmann_json",
    "rapidcheck",
    "tbb",
    "tomlplusplus",
]
GCC_RUNTIME = {"libgcc", "libstdcxx"}
# The LGPL and GCC's exception are additions to the GPL, whose text these packages lack.
NEED_THE_GPL = {"gmp", "mpfr", *GCC_RUNTIME}

HEADING = """\
The program kernlaw/_bin/kernlaw uses these libraries, each under the licence in its folder here.
They are conda-forge's packages, whose recipes name their sources. The shared ones are in kernlaw/_lib,
where you may replace them. Only their symbol tables differ from the packages'.

"""


def main(prefix: Path, folder: Path) -> None:
    records = [json.loads(path.read_text()) for path in (prefix / "conda-meta").glob("*.json")]
    packages = {record["name"]: record for record in records}

    def licences_of(name: str) -> Path:
        return Path(packages[name]["extracted_package_dir"]) / "info" / "licenses"

    index = HEADING
    for name in LIBRARIES:
        source = prefix / "share/licenses/libstdc++" if name in GCC_RUNTIME else licences_of(name)
        shutil.copytree(source, folder / name)
        if name in NEED_THE_GPL:
            shutil.copy(licences_of("binutils_impl_linux-64") / "COPYING3", folder / name)
        index += "{name} {version} {build}: {license}\n".format_map(packages[name])
    (folder / "README").write_text(index)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
