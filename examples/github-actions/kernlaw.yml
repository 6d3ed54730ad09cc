# Copy this to .github/workflows/. Set the repository variable KERNLAW_WHEEL to the address of a wheel that you
# have built with kernlaw's scripts/build-wheel.
name: kernlaw

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install pytest "$WHEEL" -r requirements.txt
        env:
          WHEEL: ${{ vars.KERNLAW_WHEEL }}
      - run: pytest --kernlaw-report kernlaw-report
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernlaw-report
          path: kernlaw-report
