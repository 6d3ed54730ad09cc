# shellcheck shell=bash disable=SC2034
# The package lists and functions that the scripts share. Whatever they print goes to standard error.

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd -P)

build_packages=(g++ cmake ninja-build pkgconf libboost-dev libcli11-dev libexpected-dev libfmt-dev libgmp-dev
  libhwy-dev libmpfr-dev librapidcheck-dev libtbb-dev libtomlplusplus-dev libutfcpp-dev nlohmann-json3-dev zlib1g-dev)
test_packages=(libeigen3-dev libgtest-dev libgmock-dev python3-cloudpickle python3-numpy python3-pytest gdb chromium)
# The default clang-tidy, 14, cannot parse std::views or a lambda that captures a structured binding.
lint_packages=(git clang-format clang-tidy-16 python3-venv shellcheck)

say() { printf 'kernlaw: %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

# Status 1 is kept for a law that fails.
die() {
  say "$@"
  exit 2
}

# install_missing PACKAGE...
# Without dpkg the packages are the user's to provide, and CMake names any that it cannot find.
install_missing() {
  have dpkg-query || return 0
  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local advice="As root, run: apt-get update && apt-get install ${missing[*]}"
  if (($(id -u) != 0)); then
    have sudo || die "packages are missing, and there is no sudo to install them with. $advice"
    as_root=(sudo)
  fi
  say "installing the missing packages: ${missing[*]}"
  # One unreachable source fails the update, though the others may hold all that is needed.
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || say "could not update every package list"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null ||
    die "could not install the missing packages. $advice"
}

# is_configured FOLDER: whether CMake finished setting the folder up, and for this copy of the sources.
is_configured() {
  [[ -f $1/CMakeCache.txt && (-f $1/build.ninja || -f $1/Makefile) ]] &&
    [[ $(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$1/CMakeCache.txt") -ef $root ]]
}

# exclusively FOLDER COMMAND...: two scripts that are started together take turns in a build folder.
exclusively() {
  mkdir -p "$1" || die "cannot make the folder $1"
  if have flock; then flock --close "$@"; else "${@:2}"; fi </dev/null
}

# configure FOLDER CMAKE_ARGUMENT...
configure() {
  local folder=$1 first_time=()
  shift
  if ! is_configured "$folder"; then
    first_time=(--fresh)
    if have ninja; then first_time+=(-G Ninja); fi
    if have ccache; then first_time+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
    if have mold; then first_time+=(-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold); fi
  fi
  exclusively "$folder" cmake -S "$root" -B "$folder" --log-level=WARNING "${first_time[@]}" "$@" >&2 ||
    die "could not configure $folder"
}

# build FOLDER TARGET: prints nothing if the target is up to date.
build() {
  local idle='Re-checking globbed directories|^ninja: no work to do|Built target '
  exclusively "$1" cmake --build "$1" --target "$2" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" 2>&1 |
    { grep --line-buffered --text -Ev "$idle" || true; } >&2 || die "could not build in $1"
}
