"""bundle.py PREFIX PACKAGE: copies what PACKAGE/_bin/kernlaw links, bar glibc, from PREFIX to PACKAGE/_lib.

auditwheel would leave libstdc++, libgcc_s and zlib to the system, but conda-forge's RapidCheck, oneTBB and
Highway need a newer C++ runtime than the tag promises. So the wheel has its own. It keeps its usual name, so
that a C++ kernel that the program loads shares it: two copies in one process corrupt each other's locales.
"""

import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

# The newest symbol versions that manylinux_2_28 lets a file ask of the libraries that we bundle.
POLICY = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0), "ZLIB": (1, 2, 9)}
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d+")
UNVERSIONED = 1


def linked(program: Path) -> dict[str, Path]:
    """The libraries outside glibc that the loader finds for a program. Every symbol must resolve."""
    listing = subprocess.check_output(["ldd", "-r", program], stderr=subprocess.STDOUT, text=True)
    if "not found" in listing or "undefined symbol" in listing:
        sys.exit(f"{program} does not load:\n{listing}")
    found = re.findall(r"^\s*(lib\S+) => (.+) \(0x", listing, re.MULTILINE)
    return {name: Path(path).resolve() for name, path in found if not GLIBC.fullmatch(name)}


def require_inside(folder: Path, libraries: dict[str, Path]) -> None:
    for path in libraries.values():
        if not path.is_relative_to(folder):
            sys.exit(f"the program links {path}, which is not in {folder}")


def is_past_policy(version: str) -> bool:
    family, _, number = version.rpartition("_")
    return family in POLICY and tuple(map(int, number.split("."))) > POLICY[family]


def drop_new_versions(path: Path) -> None:
    """Makes a file ask for symbols by name alone where their version is past the policy.

    auditwheel holds every version against the system, even one that a library in the wheel provides.
    patchelf can clear a symbol's version, but leaves it in the table of needs that auditwheel reads.
    """
    data = bytearray(path.read_bytes())
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        needs = elf.get_section_by_name(".gnu.version_r")
        dropped = set()
        need_offset = needs["sh_offset"]
        for need, entries in needs.iter_versions():
            versions = list(entries)
            offset = need_offset + need["vn_aux"]
            for version in versions:
                if is_past_policy(version.name):
                    # The entry becomes a repeat of an older one, so nothing in the file moves.
                    older = next(other for other in versions if not is_past_policy(other.name))
                    fields = older["vna_hash"], version["vna_flags"], version["vna_other"], older["vna_name"]
                    struct.pack_into("<IHHI", data, offset, *fields)
                    dropped.add(version["vna_other"])
                offset += version["vna_next"]
            need_offset += need["vn_next"]

        symbols = elf.get_section_by_name(".gnu.version")
        for offset in range(symbols["sh_offset"], symbols["sh_offset"] + symbols["sh_size"], 2):
            if struct.unpack_from("<H", data, offset)[0] in dropped:
                struct.pack_into("<H", data, offset, UNVERSIONED)
    path.write_bytes(data)


def main(prefix: Path, package: Path) -> None:
    program = package / "_bin" / "kernlaw"
    folder = package / "_lib"
    libraries = linked(program)
    require_inside(prefix, libraries)

    folder.mkdir()
    for name, source in libraries.items():
        shutil.copy(source, folder / name)
        subprocess.check_call([prefix / "bin/x86_64-conda-linux-gnu-strip", folder / name])
        drop_new_versions(folder / name)
    drop_new_versions(program)
    # Unlike a RUNPATH, an RPATH wins over LD_LIBRARY_PATH, where an older libstdc++ may be.
    subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../_lib", program])
    require_inside(folder, linked(program))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
