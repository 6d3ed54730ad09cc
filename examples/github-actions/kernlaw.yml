# Copy this to .github/workflows/. It checks kernels/subject.py in four shards and gates on the merged report.
# Name your operations in kernlaw.toml, as in require = ["add"], so that a missing one fails the gate.
# Set the repository variables KERNLAW_GIT_URL and KERNLAW_GIT_REF to where kernlaw is and the commit to use.
name: kernlaw

on: [push, pull_request]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-latest
    container: debian:12
    env:
      URL: ${{ vars.KERNLAW_GIT_URL }}
      REF: ${{ vars.KERNLAW_GIT_REF }}
    steps:
      - uses: actions/cache@v4
        id: cache
        with:
          path: package/*.deb
          key: kernlaw-debian-12-${{ vars.KERNLAW_GIT_REF }}
      - name: Build kernlaw
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git dpkg-dev file g++ cmake ninja-build \
            pkgconf libboost-dev libcli11-dev libexpected-dev libfmt-dev libgmp-dev libhwy-dev libmpfr-dev \
            librapidcheck-dev libtbb-dev libtomlplusplus-dev nlohmann-json3-dev
          git clone -- "$URL" source
          git -C source checkout "$REF"
          cmake -S source -B build -G Ninja -DKERNLAW_TESTS=OFF
          cmake --build build
          cpack --config build/CPackConfig.cmake -B package
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: package/*.deb

  check:
    needs: package
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: package
      - run: apt-get update && apt-get install -y --no-install-recommends ./kernlaw_*.deb python3-numpy
      - name: Check one shard
        # kernels/known holds the case files of accepted failures. The verdict is the merged report's, so
        # only status 2, a check that could not be made, fails here.
        run: |
          mkdir -p kernels/known
          kernlaw check --subject kernels/subject.py --allow common --known kernels/known \
            --shard "$SHARD" --out shard || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard

  gate:
    needs: check
    # A skipped job would count as a pass. If a shard is missing, merge fails instead.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/download-artifact@v4
      - run: apt-get update && apt-get install -y --no-install-recommends ./package/kernlaw_*.deb
      - name: Merge the shards
        run: kernlaw merge shard-* --out report
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernlaw-report
          path: report
